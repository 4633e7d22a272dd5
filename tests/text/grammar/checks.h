// Shorthand for tests of grammars.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "support/errors.h"
#include "word_list.h"

namespace myna::testing {

inline GrammarCompiler byte_compiler(const GrammarLimits& limits = {}) {
  return GrammarCompiler(std::make_shared<WordList>(), limits);
}

inline bool is_whole_output(const Grammar& grammar, std::string_view text) {
  GrammarMatcher matcher(grammar);
  return matcher.accept_text(text) && matcher.is_complete();
}

inline void expect_language(const Grammar& grammar, const std::vector<std::string>& members,
                            const std::vector<std::string>& others) {
  for (const std::string& text : members) EXPECT_TRUE(is_whole_output(grammar, text)) << text;
  for (const std::string& text : others) EXPECT_FALSE(is_whole_output(grammar, text)) << text;
}

inline std::vector<Token> allowed_after(const Grammar& grammar, std::string_view text) {
  GrammarMatcher matcher(grammar);
  EXPECT_TRUE(matcher.accept_text(text)) << text;
  const auto mask = matcher.allowed_tokens();
  std::vector<Token> tokens;
  for (Token token = 0; token < 64 * std::ssize(mask); ++token) {
    if (is_allowed(mask, token)) tokens.push_back(token);
  }
  return tokens;
}

}  // namespace myna::testing
