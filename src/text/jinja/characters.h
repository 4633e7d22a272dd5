// Python's view of a string as code points, over UTF-8.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace myna::jinja {

struct Character {
  char32_t code;  ///< U+FFFD for malformed bytes.
  size_t begin;
  size_t end;
};

Character character_at(std::string_view text, size_t begin);
Character character_before(std::string_view text, size_t end);
size_t count_characters(std::string_view text);
/// The byte offset of a character, or the size of the text where it has fewer.
size_t character_offset(std::string_view text, size_t index);
std::string encode_character(char32_t code);

/// The first offset from `begin` that is not whitespace.
size_t skip_spaces(std::string_view text, size_t begin);
/// The offset at which the whitespace before `end` starts.
size_t skip_spaces_back(std::string_view text, size_t end);

bool is_space(char32_t code);
bool is_line_break(char32_t code);
bool is_letter(char32_t code);
bool is_digit(char32_t code);
bool is_lower(char32_t code);
bool is_upper(char32_t code);
/// Whether `repr` shows it unescaped.
bool is_printable(char32_t code);

std::string lower_case(char32_t code);
std::string upper_case(char32_t code);

/// Like string_view::find, but in linear time whatever the needle.
size_t find_text(std::string_view text, std::string_view needle, size_t from = 0);

}  // namespace myna::jinja
