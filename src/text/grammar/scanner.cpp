#include "text/grammar/scanner.h"

#include <algorithm>
#include <charconv>

#include "text/grammar/characters.h"
#include "text/utf8.h"

namespace myna::grammar {

Scanner::Scanner(std::string_view text, std::string origin)
    : text_(text), origin_(std::move(origin)), offset_(utf8::valid_length(text)) {
  if (!at_end()) reject("this is not UTF-8");
  offset_ = 0;
}

bool Scanner::sees_one_of(std::string_view bytes) const {
  return !at_end() && bytes.find(text_[offset_]) != std::string_view::npos;
}

bool Scanner::skip(std::string_view text) {
  if (!sees(text)) return false;
  offset_ += text.size();
  return true;
}

void Scanner::expect(std::string_view text) {
  if (!skip(text)) reject(fmt::format("expected '{}'", text));
}

std::string_view Scanner::take_until(std::string_view end) {
  const std::string_view taken = rest().substr(0, rest().find(end));
  offset_ += taken.size();
  expect(end);
  return taken;
}

std::string_view Scanner::take_while(std::string_view bytes) {
  const std::string_view taken = rest().substr(0, rest().find_first_not_of(bytes));
  offset_ += taken.size();
  return taken;
}

char32_t Scanner::take_character() {
  if (at_end()) reject("the text ends too early");
  const utf8::Character character = utf8::decode(text_, offset_);
  offset_ += character.length;
  return character.code;
}

char32_t Scanner::character_from_hex(std::string_view digits) const {
  uint32_t code = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, code, 16);
  if (parsed.ec != std::errc() || parsed.ptr != end || code > last_character) {
    reject("expected the hexadecimal code of a character");
  }
  return code;
}

char32_t Scanner::take_hex(size_t digits) {
  if (rest().size() < digits) reject("the text ends too early");
  const char32_t code = character_from_hex(rest().substr(0, digits));
  offset_ += digits;
  return code;
}

std::optional<uint32_t> Scanner::take_number() {
  const std::string_view digits = take_while("0123456789");
  if (digits.empty()) return {};
  int32_t number = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc()) {
    reject("this number is too large");
  }
  return number;
}

void Scanner::reject(std::string_view reason, ErrorKind kind) const {
  const std::string_view before = text_.substr(0, offset_);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto column =
      std::count_if(line.begin(), line.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
  if (text_.find('\n') == std::string_view::npos) {
    fail(kind, "{}, column {}: {}", origin_, column + 1, reason);
  }
  fail(kind, "{}, line {}, column {}: {}", origin_,
       std::count(before.begin(), before.end(), '\n') + 1, column + 1, reason);
}

}  // namespace myna::grammar
