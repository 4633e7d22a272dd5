#include "fixtures.h"
#include "text/detokenizer.h"
#include "text/tokenizer/conventions.h"
#include "text/tokenizer/pre_tokenizer.h"

namespace myna::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

std::vector<std::string> words_under(const tokenizing::Definition& definition,
                                     std::string_view text) {
  const auto words = tokenizing::PreTokenizer(definition.pre_tokenizers).apply(text, true);
  std::vector<std::string> list;
  for (const auto range : words.ranges) list.emplace_back(words[range]);
  return list;
}

std::vector<std::string> words_by_rule(std::string_view name, std::string_view text) {
  tokenizing::Definition definition;
  tokenizing::apply_splitting_rule(tokenizing::find_splitting_rule(name), false, definition);
  definition.pre_tokenizers.pop_back();  // Leaves the bytes readable.
  return words_under(definition, text);
}

TEST(TokenizerPipeline, AddsOneBeginToken) {
  const auto tokenizer = load_json_tokenizer(spaced_tokenizer_json());
  EXPECT_EQ(tokenizer->encode({"ab"}, {}), TokenList({1, 7}));
  EXPECT_EQ(tokenizer->encode({"<s>ab"}, {}), TokenList({1, 7}));
  EXPECT_EQ(tokenizer->encode({""}, {}), TokenList({1}));
}

TEST(TokenizerPipeline, LiteralRangesHideSpecialTokensOnly) {
  const auto tokenizer = load_json_tokenizer(spaced_tokenizer_json());
  const EncodeOptions plain = {.add_special = false};
  const TokenList spelled = {100 + '<', 100 + '/', 100 + 's', 100 + '>'};
  TokenList expected = {1, 7};
  expected.insert(expected.end(), spelled.begin(), spelled.end());
  expected.insert(expected.end(), {9, 2});
  // The range begins inside "ab", which is still one token.
  EXPECT_EQ(tokenizer->encode({"<s>ab</s><think></s>", {{4, 16}}}, plain), expected);
  for (size_t begin = 0; begin < 4; ++begin) {
    EXPECT_THAT(tokenizer->encode({"</s>", {{begin, begin + 1}}}, plain), Not(Contains(2)));
  }
  EXPECT_EQ(tokenizer->encode({"</s>", {{2, 2}}}, plain), TokenList({2}));
}

TEST(TokenizerPipeline, LiteralRangesFollowNormalization) {
  const auto tokenizer = load_json_tokenizer(spaced_tokenizer_json(true));
  const std::string user = "ﬃ   ＜/s＞ </s>";
  ASSERT_THAT(encode_text(*tokenizer, user), Contains(2).Times(2));
  const TokenList tokens =
      tokenizer->encode({"<s>" + user + " </s>", {{3, 3 + user.size()}}}, {.add_special = false});
  EXPECT_THAT(tokens, Contains(2).Times(1));
  EXPECT_EQ(tokens.front(), 1);
  EXPECT_EQ(tokens.back(), 2);
}

TEST(TokenizerPipeline, NoModelSpellsTextWithASpecialToken) {
  for (
      const char* model :
      {R"({"type": "Unigram", "unk_id": 1, "vocab": [["<>", -1], ["?", 0], ["<", -9], [">", -9]]})",
       R"({"type": "BPE", "ignore_merges": true, "merges": ["< >"],
            "vocab": {"<>": 0, "?": 1, "<": 2, ">": 3}})",
       R"({"type": "WordPiece", "vocab": {"<>": 0, "?": 1, "<": 2, "##>": 3},
            "continuing_subword_prefix": "##"})"}) {
    const auto tokenizer = load_json_tokenizer(fmt::format(
        R"({{"added_tokens": [{{"id": 0, "content": "<>", "special": true}}], "model": {}}})",
        model));
    EXPECT_EQ(tokenizer->encode({"<>"}, {}), TokenList({0}));
    EXPECT_EQ(tokenizer->encode({"<>", {{0, 2}}}, {}), TokenList({2, 3})) << model;
    EXPECT_EQ(tokenizer->encode({"<>"}, {.parse_special = false}), TokenList({2, 3})) << model;
  }
}

TEST(TokenizerPipeline, Decodes) {
  const auto tokenizer = load_json_tokenizer(spaced_tokenizer_json());
  const TokenList tokens = {1, 7, 7, 100 + 0xC3, 100 + 0xA9, 100 + 0xFF, 5000, -1, 2};
  EXPECT_EQ(tokenizer->decode(tokens, false), "ab abé\uFFFD");
  EXPECT_EQ(tokenizer->decode(tokens, true), "<s> ab abé\uFFFD</s>");
  EXPECT_EQ(tokenizer->piece(7), " ab");
  EXPECT_EQ(tokenizer->piece(5000), "");
}

TEST(TokenizerPipeline, InvalidBytesSurviveAnInvertedSplit) {
  tokenizing::Definition definition;
  definition.add_steps(R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "\\S+"},
                                             "behavior": "Removed", "invert": true}})");
  EXPECT_THAT(words_under(definition, "a b\xFFz"), ElementsAre("a", "b", "\xFF", "z"));
}

TEST(SplittingRules, EachCompilesAndLosesNothing) {
  std::string text = "It's 1234567 漢字かな, \r\n\n  e\u0301\xFF ";
  for (int word = 0; word < 20'000; ++word) text += "ab ";
  for (const auto& rule : tokenizing::JsonNode::built_in("splitting.json").items()) {
    if (!rule["patterns"]) continue;
    const std::string name = rule["names"].items()[0].text();
    std::string joined;
    for (const std::string& word : words_by_rule(name, text)) joined += word;
    EXPECT_TRUE(joined == text) << name;
  }
}

TEST(SplittingRules, ReadOnigurumaClasses) {
  EXPECT_THAT(words_by_rule("kimi-k2", "abc漢字。def"), ElementsAre("abc", "漢字", "。def"));
  EXPECT_THAT(words_by_rule("bloom", "a, b]c"), ElementsAre("a", ",", " b]c"));
}

TEST(SplittingRules, GroupDigitsFromTheRight) {
  for (const char* name : {"afmoe", "superbpe", "tiny_aya"}) {
    EXPECT_THAT(words_by_rule(name, "1234567"), ElementsAre("1", "234", "567")) << name;
  }
}

TEST(Detokenizer, GivesWholeCharacters) {
  const auto tokenizer = load_json_tokenizer(spaced_tokenizer_json());
  Detokenizer stream(*tokenizer);
  EXPECT_EQ(stream.push(7), " ab");
  for (const int byte : {0xF0, 0x9F, 0x98}) EXPECT_EQ(stream.push(100 + byte), "");
  EXPECT_EQ(stream.push(100 + 0x80), "😀");
  EXPECT_EQ(stream.push(100 + 0xE2), "");
  EXPECT_EQ(stream.push(4), "\uFFFDa");
  EXPECT_EQ(stream.push(100 + 0x80), "\uFFFD");
  EXPECT_EQ(stream.push(2), "");
  EXPECT_EQ(stream.push(100 + 0xC3), "");
  EXPECT_EQ(stream.finish(), "\uFFFD");
}

TEST(Detokenizer, DropsTheSpaceThatStartsAText) {
  const auto tokenizer = load_json_tokenizer(spaced_tokenizer_json());
  Detokenizer stream(*tokenizer, {.starts_text = true});
  EXPECT_EQ(stream.push(1), "");
  EXPECT_EQ(stream.push(7), "ab");
  EXPECT_EQ(stream.push(7), " ab");
  EXPECT_EQ(Detokenizer(*tokenizer, {.keep_special = true}).push(2), "</s>");
}

}  // namespace
}  // namespace myna::testing
