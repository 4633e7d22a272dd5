// Cuts a template into tokens, with Jinja's trim_blocks and lstrip_blocks both on.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace myna::jinja {

struct Lexeme {
  enum class Type {
    Text,
    PrintBegin,
    PrintEnd,
    BlockBegin,
    BlockEnd,
    Name,
    Symbol,
    String,
    Integer,
    Float,
    End,
  };

  Type type;
  std::string text;  ///< A string has its escapes resolved, and a number its underscores removed.
  int line;
};

/// The last one is End. Errors begin with the line.
std::vector<Lexeme> split_into_lexemes(std::string_view source);

}  // namespace myna::jinja
