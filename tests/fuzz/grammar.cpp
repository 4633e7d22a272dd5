// Any text as GBNF and as a regular expression gives an error or a grammar that can be followed.
#include <cstdlib>

#include "fuzz/grammar_walk.h"
#include "text/utf8.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using myna::GrammarCompiler, myna::testing::walk_grammar;
  const std::string text(data, data + size);
  walk_grammar(
      [&](const GrammarCompiler& compiler) { return compiler.from_gbnf("root::=" + text); });
  const auto output =
      walk_grammar([&](const GrammarCompiler& compiler) { return compiler.from_regex(text); });
  if (output && myna::utf8::valid_length(*output) < output->size()) std::abort();
  return 0;
}
