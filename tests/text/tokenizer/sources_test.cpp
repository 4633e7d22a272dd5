// Reading tokenizers from folders and GGUF keys, and turning the one into the other.
#include "fixtures.h"
#include "text/tokenizer_metadata.h"

namespace myna::testing {
namespace {

using ::testing::UnorderedElementsAre;

Checkpoint byte_level_gguf(std::string splitting) {
  Checkpoint checkpoint;
  checkpoint.metadata.entries = {
      {"tokenizer.ggml.model", {MetadataType::String, std::string("gpt2")}},
      {"tokenizer.ggml.pre", {MetadataType::String, std::move(splitting)}},
      {"tokenizer.ggml.tokens",
       {MetadataType::String,
        std::vector<std::string>{"a", "b", "ab", "<e>", "<|im_end|>", "<|end|>", "<|return|>"}}},
      {"tokenizer.ggml.token_type", {MetadataType::I32, std::vector<int64_t>{1, 1, 1, 3, 3, 3, 3}}},
      {"tokenizer.ggml.merges", {MetadataType::String, std::vector<std::string>{"a b"}}},
      {"tokenizer.ggml.eos_token_id", {MetadataType::U32, int64_t{3}}}};
  return checkpoint;
}

std::string byte_level_json(std::string_view first_step, std::string_view merges = R"(["a b"])") {
  return fmt::format(
      R"({{"pre_tokenizer": {{"type": "Sequence", "pretokenizers": [{},
            {{"type": "ByteLevel", "add_prefix_space": false}}]}},
          "added_tokens": [{{"id": 5, "content": "<m>", "special": true, "lstrip": true}}],
          "model": {{"merges": {}, "vocab": {{"a": 0, "b": 1, "ab": 2, "Ġ": 3, "-": 4}}}}}})",
      first_step, merges);
}

constexpr const char* digits_step = R"({"type": "Digits", "individual_digits": true})";

TEST(TokenizerSources, NoneGivesNull) {
  EXPECT_EQ(load_tokenizer({}), nullptr);
  EXPECT_EQ(load_folder_tokenizer(TemporaryFolder()), nullptr);
}

TEST(TokenizerSources, BothSpellingsOfMergesLoad) {
  for (const char* merges : {R"(["a b"])", R"([["a", "b"]])"}) {
    EXPECT_EQ(encode_text(*load_json_tokenizer(byte_level_json(digits_step, merges)), "ab"),
              TokenList({2}));
  }
}

TEST(TokenizerSources, EndTokensComeFromEverySettingsFile) {
  const TemporaryFolder folder;
  folder.write("tokenizer.json", spaced_tokenizer_json());
  folder.write("tokenizer_config.json", R"({"eos_token": {"content": "</s>"}})");
  folder.write("config.json", R"({"eos_token_id": 4})");
  folder.write("generation_config.json", R"({"eos_token_id": [5, 6, 7, 9, 99999]})");
  EXPECT_THAT(load_folder_tokenizer(folder)->special_tokens().end_of_generation,
              UnorderedElementsAre(2, 4, 5, 6, 7, 9));
  const auto converted =
      load_tokenizer({.metadata = tokenizer_metadata(folder.path(), 0).metadata});
  EXPECT_THAT(converted->special_tokens().end_of_generation,
              UnorderedElementsAre(2, 4, 5, 6, 7, 9));
}

TEST(TokenizerSources, GgufEndsTurnsAtTheUsualNames) {
  EXPECT_THAT(load_tokenizer(byte_level_gguf("gpt-2"))->special_tokens().end_of_generation,
              UnorderedElementsAre(3, 4, 6));
}

TEST(TokenizerSources, FaultsAreNamed) {
  EXPECT_ERROR(load_tokenizer(byte_level_gguf("novel")), "tokenizer.ggml.pre is 'novel'");
  EXPECT_ERROR(load_json_tokenizer(byte_level_json(R"({"type": "Novel"})")),
               "pretokenizers/0: the pre-tokenizer 'Novel'");
  EXPECT_ERROR(
      load_json_tokenizer(byte_level_json(R"({"type": "Split", "pattern": {"Regex": "("}})")),
      "pattern '(' is invalid");
  EXPECT_ERROR(load_json_tokenizer(byte_level_json(digits_step, R"(["ab"])")), "merge 'ab'");
  EXPECT_ERROR(load_json_tokenizer(R"({"model": {"vocab": {"a": 99999999999}}})"), "token id");
  const TemporaryFolder folder;
  folder.write("tokenizer.model", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_ERROR(load_folder_tokenizer(folder), "tokenizer.model cannot be read");
}

TEST(TokenizerSources, EveryTruncatedFileIsRefused) {
  const std::string json = byte_level_json(digits_step);
  for (size_t length = 0; length < json.size(); length += 3) {
    EXPECT_ERROR(load_json_tokenizer(json.substr(0, length)), "tokenizer.json") << length;
  }
}

TEST(TokenizerMetadata, NamesTheSplittingByItsRules) {
  const TemporaryFolder folder;
  folder.write("tokenizer.json", byte_level_json(digits_step));
  const auto [metadata, warnings] = tokenizer_metadata(folder.path(), 7);
  EXPECT_EQ(*metadata.text("tokenizer.ggml.pre"), "smollm");
  EXPECT_EQ(*metadata.texts("tokenizer.ggml.tokens"),
            (std::vector<std::string>{"a", "b", "ab", "Ġ", "-", "<m>", "[PAD6]"}));
  EXPECT_EQ(*metadata.integers("tokenizer.ggml.token_type"),
            (std::vector<int64_t>{1, 1, 1, 1, 1, 3, 5}));
  EXPECT_TRUE(warnings.empty());
  EXPECT_ERROR(tokenizer_metadata(folder.path(), 3), "the model only 3");
}

TEST(TokenizerMetadata, CarriesWhatTheStandardKeysCannot) {
  const TemporaryFolder folder;
  folder.write("tokenizer.json",
               byte_level_json(R"({"type": "CharDelimiterSplit", "delimiter": "-"})"));
  const auto [metadata, warnings] = tokenizer_metadata(folder.path(), 0);
  EXPECT_THAT(warnings, ::testing::ElementsAre(::testing::HasSubstr("only myna")));
  EXPECT_EQ(encode_text(*load_tokenizer({.metadata = metadata}), "ab-a  <m>"),
            TokenList({2, 0, 5}));
}

TEST(TokenizerMetadata, StandardKeysAloneDescribeASpacedVocabulary) {
  const TemporaryFolder folder;
  folder.write("tokenizer.json", spaced_tokenizer_json());
  Metadata metadata = tokenizer_metadata(folder.path(), 0).metadata;
  EXPECT_EQ(*metadata.text("tokenizer.ggml.model"), "llama");
  metadata.entries.erase("myna.tokenizer.rules");
  metadata.entries.erase("tokenizer.ggml.merges");
  EXPECT_EQ(load_tokenizer({.metadata = metadata})->encode({"ab bab!"}, {}),
            TokenList({1, 7, 3, 5, 6, 100 + '!'}));
}

TEST(TokenizerMetadata, FirstVersionOfTheRulesStillLoads) {
  Checkpoint checkpoint = byte_level_gguf("myna");
  const auto set_rules = [&](int version) {
    checkpoint.metadata.entries["myna.tokenizer.rules"] = {
        MetadataType::String,
        fmt::format(R"({{"version": {}, "normalizer": [{{"type": "Lowercase"}}], "prefix": [3, 4],
                        "model": {{"type": "BPE"}}}})",
                    version)};
  };
  set_rules(1);
  EXPECT_EQ(load_tokenizer(checkpoint)->encode({"AB"}, {}), TokenList({3, 4, 2}));
  set_rules(2);
  EXPECT_ERROR(load_tokenizer(checkpoint), "needs a newer myna");
}

}  // namespace
}  // namespace myna::testing
