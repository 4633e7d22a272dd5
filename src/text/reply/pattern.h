// The patterns of a format's file, such as "<function=$name>", and matching them against text that
// is still arriving.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/reply/tools.h"

namespace myna::reply {

struct Piece {
  enum class Kind {
    Literal,
    Space,  ///< Any white space, even none.
    Name,
    Id,
    Number,
    Type,
    Key,
    // Patterns are cut at the kinds from here on, which are never matched.
    Arguments,
    Value,   ///< JSON, or a literal of the like.
    String,  ///< Bare text.
    Text,    ///< Bare text where the schema wants a string, else as `Value`.
  };

  Kind kind = Kind::Literal;
  std::string text;  ///< How a literal or a space is written.
};

using Pattern = std::vector<Piece>;

Pattern parse_pattern(std::string_view source, std::string_view origin);
Pattern operator+(Pattern first, const Pattern& second);

/// Its literals and spaces.
std::string spell(const Pattern& pattern);
/// Empty if it has none.
std::string_view first_literal(const Pattern& pattern);

struct Match {
  /// More text changes neither No nor Yes.
  enum class Outcome { No, Maybe, Yes };

  Outcome outcome = Outcome::Yes;
  int literals = 0;   ///< Those that matched whole.
  size_t length = 0;  ///< To the end of the last piece that matched and is not a space.
  const Tool* tool = nullptr;
  std::string_view key;
};

/// At the start of the text. A name must be that of one of the tools.
Match match(const Pattern& pattern, std::string_view text, std::span<const Tool> tools = {});
Match::Outcome match_literal(std::string_view literal, std::string_view text);

inline constexpr std::string_view space_bytes = " \t\r\n";
inline bool is_space(char byte) { return space_bytes.find(byte) != std::string_view::npos; }
/// Letters, digits, `_` and `-`.
bool is_word_byte(char byte);
std::string_view trim_start(std::string_view text);
std::string_view trim_end(std::string_view text);
inline std::string_view trim(std::string_view text) { return trim_end(trim_start(text)); }

}  // namespace myna::reply
