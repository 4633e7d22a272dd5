#include <cstdlib>

#include "cli/bench/settings.h"
#include "cli/prompt_flags.h"
#include "cli/sizes.h"
#include "support/errors.h"

namespace myna::flag_tests {
namespace {

using ::testing::ElementsAre;

struct Parsed {
  explicit Parsed(std::vector<std::string> words) {
    CommandLine line("myna test", "", std::move(words));
    model.declare(line);
    prompt.declare(line);
    engine.declare(line);
    declare_sampling_flags(line, request);
    line.parse();
  }

  ModelFlags model;
  PromptFlags prompt;
  EngineFlags engine;
  Request request;
};

TEST(CommandLine, TakesLlamaCppsSpellings) {
  const Parsed parsed({"-m", "a.gguf", "-ngl", "99", "-fa", "-ctk", "q8_0", "--ctx_size=300", "-np",
                       "1", "-b", "64", "-n", "-1", "--temp", "0", "-p", "-x\\n", "--jinja"});
  EXPECT_EQ(parsed.model.name, "a.gguf");
  EXPECT_EQ(parsed.prompt.text(), "-x\n");
  const EngineOptions options = parsed.engine.engine_options();
  EXPECT_EQ(options.key_type, TensorType::Q8_0);
  EXPECT_EQ(options.context_length, 300);
  EXPECT_EQ(options.max_sequences, 1);
  EXPECT_EQ(options.batch_tokens, 64);
  EXPECT_EQ(parsed.request.sampling.temperature, 0);
  EXPECT_EQ(Parsed({"-fa", "on", "b.gguf"}).model.name, "b.gguf");
}

TEST(CommandLine, AFlagBeatsItsVariableAndALaterFlagAnEarlierOne) {
  ::setenv("LLAMA_ARG_CTX_SIZE", "77", 1);
  EXPECT_EQ(Parsed({"-n", "1"}).engine.options.context_length, 77);
  EXPECT_EQ(Parsed({"-c", "5", "-c", "0"}).engine.options.context_length, 0);
  ::unsetenv("LLAMA_ARG_CTX_SIZE");
}

TEST(CommandLine, NamesTheArgumentAtFault) {
  EXPECT_ERROR(Parsed({"--nonesuch"}), "unknown option --nonesuch");
  EXPECT_ERROR(Parsed({"-c"}), "-c needs a value");
  EXPECT_ERROR(Parsed({"-c", "4k"}), "-c: expected an integer");
  EXPECT_ERROR(Parsed({"-np", "0"}), "-np: expected at least 1");
  EXPECT_ERROR(Parsed({"--spec-type", "draft-eagle3"}), "draft-eagle3");
}

TEST(CommandLine, KeepCountsOnlyWithContextShiftInEitherOrder) {
  EXPECT_EQ(Parsed({"--keep", "5"}).request.shift_context_after, std::nullopt);
  EXPECT_EQ(Parsed({"--keep", "5", "--context-shift"}).request.shift_context_after, 5);
  EXPECT_EQ(Parsed({"--context-shift", "--keep", "5"}).request.shift_context_after, 5);
}

TEST(CommandLine, ChoosesDrafters) {
  const Parsed parsed({"--spec-type", "ngram-mod,draft-mtp", "--spec-draft-n-max", "4"});
  const SpeculationOptions& options = parsed.engine.options.speculation;
  EXPECT_TRUE(options.ngram_lookup && options.own_head);
  EXPECT_EQ(options.max_draft_tokens, 4);
}

TEST(CommandLine, ReadsSizesListsAndEscapes) {
  EXPECT_EQ(parse_memory_size("600M"), uint64_t{600} << 20);
  EXPECT_EQ(parse_memory_size("1.5GiB"), uint64_t{3} << 29);
  EXPECT_EQ(parse_memory_size("100"), uint64_t{100} << 20);
  for (const char* bad : {"", "G", "5X", "-1G"})
    EXPECT_ERROR(parse_memory_size(bad), "expected a size");
  EXPECT_THAT(parse_integer_list("7,1-3,0-16+8,1-9*3"), ElementsAre(7, 1, 2, 3, 0, 8, 16, 1, 3, 9));
  EXPECT_ERROR(parse_integer_list("0-8*2"), "never ends");
  EXPECT_EQ(process_escapes(R"(a\tb\x41\q\)"), "a\tbA\\q\\");
}

}  // namespace
}  // namespace myna::flag_tests
