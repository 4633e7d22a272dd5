// Regular expressions in the syntax of ECMAScript, with a few of Python's spellings.
#pragma once

#include <string>
#include <string_view>

#include "text/grammar/characters.h"

namespace myna::grammar {

struct RegexOptions {
  std::string origin = "regex";  ///< Begins the message of an error.
  Spelling spelling = Spelling::Utf8;
  bool searches = false;  ///< A match may lie anywhere in the text.
  int max_nesting = 512;
};

/// Valid syntax that cannot be enforced, such as a back-reference, is an Unsupported error.
Expr compile_regex(Expressions& pool, std::string_view pattern, const RegexOptions& options);

}  // namespace myna::grammar
