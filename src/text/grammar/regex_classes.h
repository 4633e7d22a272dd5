// The parts of a regular expression that stand for one character.
#pragma once

#include "text/grammar/characters.h"
#include "text/grammar/scanner.h"

namespace myna::grammar {

struct RegexFlags {
  bool ignores_case = false;
  bool dot_matches_all = false;
};

/// Reads a character, an escape, a dot or a class in brackets.
CharacterSet read_regex_class(Scanner& scanner, RegexFlags flags);

}  // namespace myna::grammar
