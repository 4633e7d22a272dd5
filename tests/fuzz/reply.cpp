// Any bytes as a reply: the parts are the same whole and in pieces. The first two bytes choose the
// format and the length of the pieces. The literals of architectures/replies make a dictionary.
#include <nlohmann/json.hpp>

#include <cstdint>
#include <cstdlib>

#include "text/reply/reading.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace myna;
  static Json definitions = parse_json(testing::tide_tools, "tools");
  static const std::vector<reply::Tool> tools = reply::read_tools(definitions);
  if (size < 2) return 0;
  const std::vector<reply::Format>& formats = reply::built_in_formats();
  const reply::ReadingRules rules{.format = &formats[data[0] % formats.size()], .tools = tools};
  const std::string_view text(reinterpret_cast<const char*>(data) + 2, size - 2);
  const std::string cut =
      testing::read_in_pieces(rules, text, [&] { return data[1] % 16 + 1; }).shown();
  if (cut != testing::read_whole(rules, text).shown()) std::abort();
  return 0;
}
