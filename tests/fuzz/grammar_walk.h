// What the fuzzers of grammars do with their input.
#pragma once

#include "base/error.h"
#include "text/grammar/word_list.h"

namespace myna::testing {

/// A random output of the grammar that `compile` makes with the compiler that it is given.
template <class Compile>
std::optional<std::string> walk_grammar(Compile compile) {
  static const auto words = std::make_shared<WordList>(
      std::vector<std::string>{"ab", "\":", "\",\"", "é", "10", "a\xC3", "\n  ", "]}"});
  static const GrammarCompiler compiler(words, {.compile_time = std::chrono::seconds(1)});
  try {
    GrammarMatcher matcher(compile(compiler));
    std::mt19937 random(1);
    return random_output(matcher, *words, random, 40);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace myna::testing
