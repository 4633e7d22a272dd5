// What an architecture file can and cannot do, and how its mistakes are reported.
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "model/bind_model.h"

namespace myna {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

/// `body` is line 5 of a file, inside `forward`, where `x` is the embedding.
Model bind_with_body(const std::string& body) {
  const std::string text =
      "return architecture { name = 'tiny', tensors = { token_embd = 'rows' },\n"
      "  settings = { layer_count = 1, width = 4, context_length = 8 },\n"
      "  forward = function(m, tokens)\n"
      "    local x = embed(m.token_embd, tokens)\n" +
      body + "\n    return m.token_embd(x)\n  end }\n";
  const Registry registry{.files = {{"tiny", "tiny.lua", text}}};
  Checkpoint checkpoint;
  checkpoint.tensors["token_embd.weight"] = tensor_from_floats({3, 4}, std::vector<float>(12, 1));
  return bind_model({registry, checkpoint}, {.name = "tiny", .files = {0}});
}

std::string fault_of_body(const std::string& body) {
  try {
    bind_with_body(body);
  } catch (const Error& error) {
    return error.what();
  }
  return "no fault";
}

TEST(Sandbox, BuildsAGraph) {
  const Model model = bind_with_body("x = x * 2");
  EXPECT_EQ(model.vocabulary_size, 3);
  EXPECT_EQ(model.program.find_entry("generate"), 0);
}

TEST(Sandbox, HidesTheSystemAndTheInterpreter) {
  for (const std::string name :
       {"io", "os", "load", "loadfile", "dofile", "debug", "package", "pcall", "xpcall", "_G",
        "coroutine", "setmetatable", "getmetatable", "rawset", "collectgarbage", "native"}) {
    EXPECT_THAT(fault_of_body("local hidden = " + name),
                HasSubstr("tiny.lua:5: unknown name '" + name + "'"));
  }
  for (const std::string name : {"dump", "rep", "find", "gsub"}) {
    EXPECT_THAT(fault_of_body("assert(string." + name + " or ('')." + name + ", 'absent')"),
                HasSubstr("absent"));
  }
}

TEST(Sandbox, RequiresOnlyArchitectureModules) {
  for (const std::string name : {"io", "checks", "../tiny", "tiny"}) {
    EXPECT_THAT(fault_of_body("require '" + name + "'"), HasSubstr("unknown module"));
  }
}

TEST(Sandbox, RefusesBytecode) {
  const Registry registry{.files = {{"tiny", "tiny.lua", "\x1bLuaT"}}};
  EXPECT_THAT(
      [&] {
        bind_model({registry, {}}, {.files = {0}});
      },
      ::testing::ThrowsMessage<Error>(HasSubstr("binary chunk")));
}

TEST(Sandbox, StopsWhatNeverEnds) {
  EXPECT_THAT(fault_of_body("while true do end"), HasSubstr("tiny.lua:5: runs longer"));
  EXPECT_THAT(fault_of_body("local text = 'x' while true do text = text .. text end"),
              HasSubstr("more than the 256 MiB"));
  EXPECT_THAT(fault_of_body("local function deep() return 1 + deep() end deep()"),
              HasSubstr("stack overflow"));
}

TEST(Sandbox, GivesTheLineAndCauseOfAMistake) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"x = = 1", "unexpected symbol"},
      {"y = x", "'y' must be declared with local"},
      {"x = rms_nrom(x)", "the nearest is 'rms_norm'"},
      {"x = x * m.widht", "the nearest is 'width'"},
      {"x = x:reshpe(2, 2)", "the nearest is 'reshape'"},
      {"x = x + constant { 1, 2, 3 }", "do not broadcast"},
      {"x = x:slice(0, 3, 2)", "slice"},
      {"x = x + 'one'", "expected a value, not string"},
      {"x = attention(x, m:cache())", "nothing has been appended"},
      {"x = attention(x, m:cache(), { scael = 1 })", "the nearest is 'scale'"},
  };
  for (const auto& [body, cause] : mistakes) {
    EXPECT_THAT(fault_of_body(body), AllOf(HasSubstr("tiny.lua:5: "), HasSubstr(cause))) << body;
  }
}

}  // namespace
}  // namespace myna
