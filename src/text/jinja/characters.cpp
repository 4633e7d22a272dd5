#include "text/jinja/characters.h"

#include <utf8proc.h>

#include <cstring>

#include "text/utf8.h"

namespace myna::jinja {
namespace {

utf8proc_category_t category_of(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

}  // namespace

Character character_at(std::string_view text, size_t begin) {
  const utf8::Character decoded = utf8::decode(text, begin);
  return {decoded.code, begin, begin + decoded.length};
}

Character character_before(std::string_view text, size_t end) {
  const utf8::Character decoded = utf8::decode_before(text, end);
  return {decoded.code, end - decoded.length, end};
}

size_t count_characters(std::string_view text) {
  size_t count = 0;
  for (size_t at = 0; at < text.size(); at = character_at(text, at).end) ++count;
  return count;
}

size_t character_offset(std::string_view text, size_t index) {
  size_t at = 0;
  for (; index > 0 && at < text.size(); --index) at = character_at(text, at).end;
  return at;
}

std::string encode_character(char32_t code) {
  const bool is_valid = utf8proc_codepoint_valid(static_cast<utf8proc_int32_t>(code));
  std::string text;
  utf8::append(text, is_valid ? code : utf8::replacement);
  return text;
}

size_t skip_spaces(std::string_view text, size_t begin) {
  while (begin < text.size()) {
    const Character character = character_at(text, begin);
    if (!is_space(character.code)) break;
    begin = character.end;
  }
  return begin;
}

size_t skip_spaces_back(std::string_view text, size_t end) {
  while (end > 0) {
    const Character character = character_before(text, end);
    if (!is_space(character.code)) break;
    end = character.begin;
  }
  return end;
}

bool is_space(char32_t code) {
  return is_line_break(code) || code == '\t' || code == 0x1F ||
         category_of(code) == UTF8PROC_CATEGORY_ZS;
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
         code == 0x2028 || code == 0x2029;
}

bool is_letter(char32_t code) {
  const auto category = category_of(code);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
}

bool is_digit(char32_t code) { return category_of(code) == UTF8PROC_CATEGORY_ND; }
bool is_lower(char32_t code) { return category_of(code) == UTF8PROC_CATEGORY_LL; }
bool is_upper(char32_t code) { return category_of(code) == UTF8PROC_CATEGORY_LU; }

bool is_printable(char32_t code) {
  const auto category = category_of(code);
  return code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

std::string lower_case(char32_t code) {
  if (code == U'İ') return "i\u0307";
  return encode_character(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
}

std::string upper_case(char32_t code) {
  if (code == U'ß') return "SS";
  return encode_character(utf8proc_toupper(static_cast<utf8proc_int32_t>(code)));
}

size_t find_text(std::string_view text, std::string_view needle, size_t from) {
  if (from > text.size()) return std::string_view::npos;
  if (needle.empty()) return from;
  const void* found = memmem(text.data() + from, text.size() - from, needle.data(), needle.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

}  // namespace myna::jinja
