// Reading and writing UTF-8 that may hold invalid bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace myna::utf8 {

inline constexpr char32_t replacement = 0xFFFD;

struct Character {
  char32_t code;  ///< U+FFFD where the bytes are not valid.
  size_t length;  ///< Of invalid bytes, the longest run that could begin a character; at least 1.
  bool valid;
};

Character decode_multibyte(std::string_view text, size_t offset);

/// The character that starts at `offset`, which must lie inside the text.
inline Character decode(std::string_view text, size_t offset) {
  const auto byte = static_cast<unsigned char>(text[offset]);
  return byte < 0x80 ? Character{byte, 1, true} : decode_multibyte(text, offset);
}

/// The character that ends at `offset`, which must be above 0.
Character decode_before(std::string_view text, size_t offset);

void append(std::string& text, char32_t code);

/// The length of the longest valid start of the text.
size_t valid_length(std::string_view text);

/// The number of bytes at the end that more bytes could turn into a character.
size_t unfinished_length(std::string_view text);

/// The text with U+FFFD in place of invalid bytes.
std::string repair(std::string_view text);

}  // namespace myna::utf8
