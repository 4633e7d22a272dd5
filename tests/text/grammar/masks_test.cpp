// Masks take short cuts, so they are held to accepting each token in turn.
#include <nlohmann/json.hpp>

#include "checks.h"

namespace myna::testing {
namespace {

std::shared_ptr<WordList> random_word_list() {
  const std::vector<std::string> parts = {
      "a",  "b", "ab",       "0",    "1",      " ",      "\"",           "\\",
      "\n", ",", ":",        "}",    "]",      "é",      "\xC3",         "\xA9",
      "😀",  "<", "\xF0\x9F", "\x7F", "\u2028", "\u2014", "aaaaaaaaaaaa", "-",
      "."};
  std::mt19937 random(5);
  std::vector<std::string> words(400);
  for (std::string& word : words) {
    for (auto count = random() % 5; count > 0; --count) word += parts[random() % parts.size()];
  }
  return std::make_shared<WordList>(words);
}

void expect_exact_masks(const Grammar& grammar, const Tokenizer& tokenizer) {
  std::mt19937 random(9);
  GrammarMatcher matcher(grammar);
  const GrammarMatcher::Position start = matcher.position();
  for (int step = 0; step < 150; ++step) {
    const auto current = matcher.allowed_tokens();
    const std::vector<uint64_t> mask(current.begin(), current.end());
    const GrammarMatcher::Position position = matcher.position();
    for (Token token = 0; token < tokenizer.size(); ++token) {
      ASSERT_EQ(matcher.accept(token), is_allowed(mask, token)) << step << ": token " << token;
      matcher.rewind(position);
    }
    const Token token = random_token(mask, tokenizer.size(), random);
    matcher.accept(token);
    if (token == WordList::end) matcher.rewind(start);
  }
}

TEST(GrammarMasks, AgreeWithAcceptingUnderSchemas) {
  const auto words = random_word_list();
  for (const char* schema :
       {"{}", R"({"type": "string", "minLength": 20, "maxLength": 30})",
        R"({"type": "array", "items": {"type": "string", "maxLength": 3}})",
        R"({"type": "string", "pattern": "ab", "maxLength": 9})",
        R"({"type": "object", "properties": {"ab": {"minimum": 0.1}}, "additionalProperties": {}})",
        R"({"anyOf": [{"type": "string", "maxLength": 2}, {"const": "aaaab"}]})"}) {
    SCOPED_TRACE(schema);
    expect_exact_masks(GrammarCompiler(words).from_schema(parse_json(schema, "test")), *words);
  }
}

TEST(GrammarMasks, AgreeWithAcceptingUnderGbnf) {
  const auto words = random_word_list();
  for (const char* text :
       {R"(root ::= [^"]{0,4} "ab")", R"(root ::= ([^"]{0,3} "\""?) "a")", R"(root ::= [^é]* "é")",
        R"(root ::= (. | "a\n"){2,5} | "aaaaaaaaaaaab")", R"(root ::= text "<a" text "\n")",
        R"(root ::= "a"? !<close>{2} <close> [0-9]+)"}) {
    SCOPED_TRACE(text);
    expect_exact_masks(GrammarCompiler(words).from_gbnf(text, {.texts = {{"text", "<a"}}}), *words);
  }
}

TEST(GrammarMasks, AgreeWithAcceptingUnderADot) {
  const auto words = random_word_list();
  expect_exact_masks(GrammarCompiler(words).from_regex(".{20,30}\n"), *words);
}

TEST(GrammarMasks, PositionsOutliveTheForgettingOfStates) {
  constexpr int length = 150'000;
  GrammarMatcher matcher(byte_compiler().from_regex(".{150000}\n"));
  matcher.accept_text("aa");
  const GrammarMatcher::Position early = matcher.position();
  matcher.accept_text(std::string(length - 2, 'a'));
  EXPECT_FALSE(is_allowed(matcher.allowed_tokens(), 'a'));
  EXPECT_TRUE(matcher.accept('\n'));
  matcher.rewind(early);
  EXPECT_TRUE(matcher.accept_text(std::string(length - 2, 'c') + "\n") && matcher.is_complete());
}

TEST(GrammarMasks, ARefusalChangesNothing) {
  GrammarMatcher matcher(byte_compiler().from_regex("abc"));
  EXPECT_FALSE(matcher.accept_text("abx") || matcher.accept(WordList::end) || matcher.accept(-1) ||
               matcher.accept(1 << 20));
  EXPECT_TRUE(matcher.accept_text("abc") && matcher.accept(WordList::end));
}

}  // namespace
}  // namespace myna::testing
