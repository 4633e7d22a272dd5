// Reads the text of a grammar or a pattern, and names the place of a fault in it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "text/grammar/expressions.h"

namespace myna::grammar {

class Scanner {
 public:
  /// `origin` begins each message. The text must be valid UTF-8.
  Scanner(std::string_view text, std::string origin);

  bool at_end() const { return offset_ == text_.size(); }
  std::string_view rest() const { return text_.substr(offset_); }
  bool sees(std::string_view text) const { return rest().starts_with(text); }
  bool sees_one_of(std::string_view bytes) const;
  size_t offset() const { return offset_; }
  void move_to(size_t offset) { offset_ = offset; }

  bool skip(std::string_view text);
  void expect(std::string_view text);
  /// The text before `end`, which is skipped too.
  std::string_view take_until(std::string_view end);
  std::string_view take_while(std::string_view bytes);
  char32_t take_character();
  /// The character that these hexadecimal digits stand for.
  char32_t character_from_hex(std::string_view digits) const;
  char32_t take_hex(size_t digits);
  std::optional<uint32_t> take_number();

  [[noreturn]] void reject(std::string_view reason, ErrorKind kind = ErrorKind::InvalidInput) const;

 private:
  std::string_view text_;
  std::string origin_;
  size_t offset_ = 0;
};

}  // namespace myna::grammar
