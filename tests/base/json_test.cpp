#include "base/json.h"

#include <nlohmann/json.hpp>

#include "support/errors.h"

namespace myna {
namespace {

TEST(JsonText, KeepsTheOrderOfKeys) {
  const std::string text = R"({"z":1,"a":[true,null,2.5],"m":{"é":"x"}})";
  EXPECT_EQ(dump_json(parse_json(text, "test")), text);
}

TEST(JsonText, ALaterKeyReplacesAnEarlierOne) {
  EXPECT_EQ(dump_json(parse_json(R"({"a":1,"b":2,"a":3})", "test")), R"({"a":3,"b":2})");
}

TEST(JsonText, TakesAByteOrderMarkAndWindowsLineEnds) {
  EXPECT_EQ(parse_json("\xEF\xBB\xBF{\r\n\"a\": 1\r\n}\r\n", "test")["a"], 1);
}

TEST(JsonText, ErrorsBeginWithTheOrigin) {
  EXPECT_ERROR(parse_json("{\n\"a\": }", "config.json"), "config.json");
  EXPECT_ERROR(parse_json("{\n\"a\": }", "config.json"), "line 2");
  EXPECT_ERROR(parse_json(std::string(100000, '['), "request body"), "request body");
}

TEST(JsonText, BrokenUtf8IsWrittenAsAReplacement) {
  EXPECT_EQ(dump_json(Json("a\xFF")), "\"a\xEF\xBF\xBD\"");
}

}  // namespace
}  // namespace myna
