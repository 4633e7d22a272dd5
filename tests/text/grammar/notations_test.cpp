// GBNF and regular expressions: what they mean, and how their faults are reported.
#include <fmt/core.h>

#include "checks.h"

namespace myna::testing {
namespace {

using ::testing::ElementsAre;

Grammar gbnf(std::string_view text) { return byte_compiler().from_gbnf(text); }

TEST(Gbnf, ReadsStringsClassesCountsAndComments) {
  expect_language(gbnf("\uFEFF# a list\r\nroot ::= item-1{2,3} |\r\n  \"\\u00e9\\n\" . # why\r\n"
                       "item-1 ::= (\n [a-c\\]-] | [^\\x00-\\U0001F5FF]\n) \",\"?"),
                  {"a]", "-,😀,c", "é\n\n"}, {"a", "aaaa", "ad", "aé", "é\n", "é\n\xC3"});
}

TEST(Gbnf, TheLastDefinitionCounts) {
  expect_language(gbnf("root ::= \"x\"\nroot ::= \"y\""), {"y"}, {"x"});
}

TEST(Gbnf, RulesNestToAnyDepth) {
  const std::string open(20'000, '('), close(20'000, ')');
  expect_language(gbnf(R"-(root ::= ("(" root ")")*)-"), {"", "()(())", open + close},
                  {"(()", open + close + ")"});
}

TEST(Gbnf, AmbiguityDoesNotExplode) {
  const Grammar grammar = gbnf(R"-(root ::= "(" root ")" | "(" root "]" | ("a"* "a"*)*)-");
  expect_language(grammar, {std::string(200, '(') + "aaaa" + std::string(200, ']')}, {"(a"});
}

TEST(Gbnf, NeverEntersARuleWithNoEnd) {
  const Grammar grammar = gbnf("root ::= \"a\" loop | \"b\"\nloop ::= \"c\" loop");
  EXPECT_THAT(allowed_after(grammar, ""), ElementsAre('b'));
}

TEST(Gbnf, SpecialTokensAreAllowedOnlyWhereNamed) {
  const Grammar grammar = gbnf("root ::= <open> !<[258]>* <close> [x<]");
  EXPECT_THAT(allowed_after(grammar, ""), ElementsAre(WordList::open));
  EXPECT_EQ(allowed_after(grammar, "<open>hm").size(), 256 + 2);
  EXPECT_THAT(allowed_after(grammar, "<open>hm<close>"), ElementsAre('<', 'x'));
  EXPECT_THAT(allowed_after(grammar, "<open><close>x"), ElementsAre(WordList::end));
  EXPECT_EQ(allowed_after(gbnf("root ::= .+"), "").back(), 0xF4);
}

TEST(Gbnf, ANamedEndTokenCanOnlyComeLast) {
  const Grammar grammar = gbnf(R"(root ::= "a" <end> | "b" (<end> "c" | "d"))");
  EXPECT_THAT(allowed_after(grammar, "a"), ElementsAre(WordList::end));
  EXPECT_THAT(allowed_after(grammar, "b"), ElementsAre('d'));
}

TEST(Gbnf, TextStopsShortOfItsDelimiter) {
  const Grammar grammar =
      byte_compiler().from_gbnf(R"(root ::= text "aab" "!")", {.texts = {{"text", "aab"}}});
  expect_language(grammar, {"aab!", "aaaab!", "é\n\"abaab!"},
                  {"aabaab!", "aaabxaab!",
                   "\xFF"
                   "aab!"});
}

TEST(Gbnf, FaultsNameTheirPlace) {
  EXPECT_ERROR(gbnf("root ::= a\na ::= \"é\" b"), "line 2, column 11: the rule 'b' is not defined");
  EXPECT_ERROR(gbnf("a ::= \"x\""), "no rule 'root'");
  EXPECT_ERROR(byte_compiler().from_gbnf("root ::= a a ::= .", {.texts = {{"a", "b"}}}),
               "column 12: the rule 'a' is given from outside");
  EXPECT_ERROR(gbnf("root ::= \"x\"? root \"y\" | \"z\""), "left recursion");
  EXPECT_ERROR(gbnf("root ::= \"x\" root"), "matches no text");
  EXPECT_ERROR(gbnf("root ::= \"x"), "column 10: this string is not closed");
  EXPECT_ERROR(gbnf("root ::= (\"x\""), "expected ')'");
  EXPECT_ERROR(gbnf("root ::= [z-a]"), "out of order");
  EXPECT_ERROR(gbnf("root ::= \"x\"{99999999999}"), "too large");
  EXPECT_ERROR(gbnf("root ::= <[259]>"), "no such token");
  EXPECT_ERROR(gbnf("root ::= \"\xFF\""), "not UTF-8");
}

TEST(Gbnf, LimitsNameTheirFlags) {
  const auto limited = [](const GrammarLimits& limits) {
    byte_compiler(limits).from_gbnf(fmt::format("root ::= ((a))\na ::= \"{:x<999}\"", ""));
  };
  EXPECT_ERROR(limited({.text_bytes = 10}), "--max-grammar-bytes");
  EXPECT_ERROR(limited({.rules = 1}), "--max-grammar-rules");
  EXPECT_ERROR(limited({.nesting = 1}), "--max-grammar-nesting");
  EXPECT_ERROR(limited({.compile_time = {}}), "--grammar-timeout");
}

TEST(GrammarRegex, ReadsEscapesAndProperties) {
  const GrammarCompiler compiler = byte_compiler();
  expect_language(compiler.from_regex(R"(\p{Lu}\P{L}\x41\u{1F600}\ud83d\ude00[\w-.]a{,2}{)"),
                  {"Ж1A😀😀-{", "É A😀😀.aa{"}, {"ж1A😀😀-{", "ЖжA😀😀-{"});
  expect_language(compiler.from_regex("(?i)é(?<name>[^k])(?s:.)."), {"Éx\ny"}, {"éKxy", "éxx\n"});
}

TEST(GrammarRegex, FaultsNameTheirPlace) {
  const GrammarCompiler compiler = byte_compiler();
  EXPECT_ERROR(compiler.from_regex("a(b"), "regex, column 4: expected ')'");
  EXPECT_ERROR(compiler.from_regex("a|*"), "nothing to repeat");
  EXPECT_ERROR(compiler.from_regex(R"((a)\1)"), "\\1 is not supported");
  EXPECT_ERROR(compiler.from_regex("(?<=a)b"), "look-behind");
  EXPECT_ERROR(compiler.from_regex("(?=a)b"), "no text matches");
}

}  // namespace
}  // namespace myna::testing
