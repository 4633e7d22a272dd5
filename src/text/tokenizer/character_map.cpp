#include "text/tokenizer/character_map.h"

#include <utf8proc.h>

#include <cstring>

#include "base/error.h"
#include "text/utf8.h"

namespace myna::tokenizing {
namespace {

constexpr std::string_view base64_digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// The fields of a unit of the double array.
uint32_t unit_label(uint32_t unit) { return unit & 0x800000FF; }
bool unit_ends_key(uint32_t unit) { return unit & 0x100; }
uint32_t unit_offset(uint32_t unit) { return (unit >> 10) << (unit & 0x200 ? 8 : 0); }
uint32_t unit_value(uint32_t unit) { return unit & 0x7FFFFFFF; }

size_t grapheme_length(std::string_view text) {
  utf8::Character last = utf8::decode(text, 0);
  size_t length = last.length;
  utf8proc_int32_t state = 0;
  while (length < text.size() && last.valid) {
    const utf8::Character next = utf8::decode(text, length);
    const bool plain = last.code < 0x80 && next.code < 0x80 && last.code != '\r';
    if (plain || !next.valid || utf8proc_grapheme_break_stateful(last.code, next.code, &state)) {
      break;
    }
    length += next.length;
    last = next;
  }
  return length;
}

}  // namespace

CharacterMap::CharacterMap(std::string_view bytes) {
  uint32_t trie_bytes = 0;
  require(bytes.size() >= 4, "the tokenizer's character map is cut short");
  std::memcpy(&trie_bytes, bytes.data(), 4);
  require(trie_bytes >= 4 && trie_bytes <= bytes.size() - 4,
          "the tokenizer's character map is cut short");
  units_.resize(trie_bytes / 4);
  std::memcpy(units_.data(), bytes.data() + 4, units_.size() * 4);
  replacements_ = bytes.substr(size_t{4} + trie_bytes);
}

std::optional<CharacterMap::Entry> CharacterMap::find_prefix(std::string_view text,
                                                             bool longest) const {
  std::optional<Entry> found;
  size_t node = unit_offset(units_[0]);
  for (size_t length = 1; length <= text.size() && text[length - 1] != '\0'; ++length) {
    const auto byte = static_cast<unsigned char>(text[length - 1]);
    node ^= byte;
    if (node >= units_.size() || unit_label(units_[node]) != byte) break;
    const uint32_t unit = units_[node];
    node ^= unit_offset(unit);
    if (!unit_ends_key(unit)) continue;
    require(node < units_.size() && unit_value(units_[node]) < replacements_.size(),
            "the tokenizer's character map points outside itself");
    found = {length, replacements_.c_str() + unit_value(units_[node])};
    if (!longest) break;
  }
  return found;
}

void CharacterMap::apply_longest(Rewriter& rewriter) const {
  while (!rewriter.done()) {
    if (const auto entry = find_prefix(rewriter.rest(), true)) {
      rewriter.replace(entry->key_length, entry->replacement);
    } else {
      rewriter.keep(utf8::decode(rewriter.rest(), 0).length);
    }
  }
}

void CharacterMap::apply_by_grapheme(Rewriter& rewriter) const {
  constexpr size_t longest_whole_grapheme = 5;
  while (!rewriter.done()) {
    size_t left = grapheme_length(rewriter.rest());
    for (bool whole = left <= longest_whole_grapheme; left > 0; whole = false) {
      const size_t character = utf8::decode(rewriter.rest(), 0).length;
      const size_t length = whole ? left : character;
      const auto entry = find_prefix(rewriter.rest().substr(0, length), false);
      if (entry) {
        rewriter.replace(length, entry->replacement);
      } else {
        rewriter.keep(character);
      }
      left -= entry ? length : character;
    }
  }
}

std::string decode_base64(std::string_view text) {
  std::string bytes;
  uint32_t bits = 0, count = 0;
  for (const char digit : text.substr(0, text.find('='))) {
    const size_t value = base64_digits.find(digit);
    require(value != std::string_view::npos, "the tokenizer's character map is not Base64");
    bits = bits << 6 | value;
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

std::string encode_base64(std::string_view bytes) {
  std::string text;
  uint32_t bits = 0, count = 0;
  for (const unsigned char byte : bytes) {
    bits = bits << 8 | byte;
    for (count += 8; count >= 6; count -= 6) text += base64_digits[bits >> (count - 6) & 63];
  }
  if (count > 0) text += base64_digits[bits << (6 - count) & 63];
  return text.append((4 - text.size() % 4) % 4, '=');
}

}  // namespace myna::tokenizing
