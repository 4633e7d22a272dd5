#include "text/tokenizer/characters.h"

#include <utf8proc.h>

#include <array>
#include <cstdint>

#include "text/utf8.h"

namespace myna::tokenizing {
namespace {

struct ByteAlphabet {
  std::array<uint16_t, 256> letter_of{};
  std::array<int16_t, 256 + 68> byte_of{};
};

/// Printable Latin-1 bytes stand for themselves; the other 68 take the codes from 256 on.
constexpr ByteAlphabet byte_alphabet = [] {
  ByteAlphabet alphabet;
  alphabet.byte_of.fill(-1);
  uint16_t spare = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    alphabet.letter_of[byte] = printable ? byte : spare++;
    alphabet.byte_of[alphabet.letter_of[byte]] = byte;
  }
  return alphabet;
}();

bool has_category(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category >= first && category <= last;
}

}  // namespace

bool is_white_space(char32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  return code == 0x85 || has_category(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_word_character(char32_t code) {
  return has_category(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         has_category(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PC) || code == 0x200C ||
         code == 0x200D;
}

bool is_mark(char32_t code) {
  return code >= 0x300 && has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

size_t skip_white_space(std::string_view text, size_t offset) {
  while (offset < text.size()) {
    const utf8::Character character = utf8::decode(text, offset);
    if (!is_white_space(character.code)) break;
    offset += character.length;
  }
  return offset;
}

size_t trimmed_length(std::string_view text) {
  size_t length = text.size();
  while (length > 0) {
    const utf8::Character character = utf8::decode_before(text, length);
    if (!is_white_space(character.code)) break;
    length -= character.length;
  }
  return length;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  size_t found = from.empty() ? std::string::npos : text.find(from);
  if (found == std::string::npos) return;
  std::string result;
  size_t copied = 0;
  for (; found != std::string::npos; found = text.find(from, copied)) {
    result.append(text, copied, found - copied).append(to);
    copied = found + from.size();
  }
  text = std::move(result.append(text, copied));
}

void append_byte_letters(std::string& letters, std::string_view bytes) {
  for (const unsigned char byte : bytes) {
    const char32_t letter = byte_alphabet.letter_of[byte];
    if (letter < 0x80) {
      letters += static_cast<char>(letter);
    } else {
      utf8::append(letters, letter);
    }
  }
}

void restore_bytes(std::string& letters) {
  std::string bytes;
  for (size_t offset = 0; offset < letters.size();) {
    const utf8::Character letter = utf8::decode(letters, offset);
    if (letter.code >= byte_alphabet.byte_of.size() || byte_alphabet.byte_of[letter.code] < 0) {
      return;
    }
    bytes += static_cast<char>(byte_alphabet.byte_of[letter.code]);
    offset += letter.length;
  }
  letters = std::move(bytes);
}

}  // namespace myna::tokenizing
