#include "text/utf8.h"

#include <utf8proc.h>

namespace myna::utf8 {
namespace {

/// Zero for a byte that begins no multi-byte character.
size_t length_from_lead(unsigned char lead) {
  if (lead < 0xC2 || lead > 0xF4) return 0;
  return lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
}

bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

/// Where the last character before `offset` starts, were it valid.
size_t last_start(std::string_view text, size_t offset) {
  size_t start = offset - 1;
  while (start > 0 && offset - start < 4 && is_continuation(text[start])) --start;
  return start;
}

}  // namespace

Character decode_multibyte(std::string_view text, size_t offset) {
  const auto lead = static_cast<unsigned char>(text[offset]);
  const size_t length = length_from_lead(lead);
  if (length == 0) return {replacement, 1, false};
  // The second byte's range excludes overlong forms, surrogates and codes past U+10FFFF.
  unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7F >> length);
  for (size_t index = 1; index < length; ++index) {
    if (offset + index == text.size()) return {replacement, index, false};
    const auto byte = static_cast<unsigned char>(text[offset + index]);
    if (byte < lowest || byte > highest) return {replacement, index, false};
    code = code << 6 | (byte & 0x3F);
    lowest = 0x80;
    highest = 0xBF;
  }
  return {code, length, true};
}

Character decode_before(std::string_view text, size_t offset) {
  const size_t start = last_start(text, offset);
  const Character character = decode(text.substr(0, offset), start);
  return start + character.length == offset ? character : Character{replacement, 1, false};
}

void append(std::string& text, char32_t code) {
  utf8proc_uint8_t bytes[4];
  const auto length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes);
  text.append(reinterpret_cast<const char*>(bytes), length);
}

size_t valid_length(std::string_view text) {
  size_t offset = 0;
  while (offset < text.size()) {
    const Character character = decode(text, offset);
    if (!character.valid) break;
    offset += character.length;
  }
  return offset;
}

size_t unfinished_length(std::string_view text) {
  if (text.empty()) return 0;
  const size_t start = last_start(text, text.size());
  const Character character = decode(text, start);
  const bool unfinished = !character.valid && length_from_lead(text[start]) > 0 &&
                          start + character.length == text.size();
  return unfinished ? character.length : 0;
}

std::string repair(std::string_view text) {
  std::string repaired;
  while (true) {
    const size_t length = valid_length(text);
    repaired += text.substr(0, length);
    if (length == text.size()) return repaired;
    append(repaired, replacement);
    text.remove_prefix(length + decode(text, length).length);
  }
}

}  // namespace myna::utf8
