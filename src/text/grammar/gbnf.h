// Grammars in GBNF, the notation of llama.cpp.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "text/grammar.h"
#include "text/grammar/expressions.h"

namespace myna::grammar {

using NamedRules = std::map<std::string, Expr, std::less<>>;

struct GbnfGrammar {
  Expr root = no_text;
  std::set<Token> named_tokens;
};

/// The text may use the `given` rules, but not define them.
GbnfGrammar compile_gbnf(Expressions& pool, std::string_view text, const NamedRules& given,
                         const TokenIndex& tokens, const GrammarLimits& limits);

}  // namespace myna::grammar
