// Classes of characters, and the alphabet in which byte-level vocabularies write bytes.
#pragma once

#include <string>
#include <string_view>

namespace myna::tokenizing {

/// What SentencePiece writes for a space.
inline constexpr std::string_view space_marker = "\u2581";

bool is_white_space(char32_t code);
bool is_word_character(char32_t code);
bool is_mark(char32_t code);

/// The offset after the white space that starts at `offset`.
size_t skip_white_space(std::string_view text, size_t offset);
/// The length of the text without the white space at its end.
size_t trimmed_length(std::string_view text);

void replace_all(std::string& text, std::string_view from, std::string_view to);

/// Appends one printable character for each byte.
void append_byte_letters(std::string& letters, std::string_view bytes);
/// The reverse. A text with any other character is left as it is.
void restore_bytes(std::string& letters);

}  // namespace myna::tokenizing
