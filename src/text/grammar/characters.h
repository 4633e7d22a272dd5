// Sets of Unicode characters, and the bytes that spell them.
#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "text/grammar/expressions.h"

namespace myna::grammar {

inline constexpr char32_t last_character = 0x10FFFF;

class CharacterSet {
 public:
  using Range = std::pair<char32_t, char32_t>;  ///< Both ends are members.

  CharacterSet() = default;
  explicit CharacterSet(std::vector<Range> ranges);
  static CharacterSet of(char32_t code) { return CharacterSet({{code, code}}); }
  static CharacterSet all() { return CharacterSet({{0, last_character}}); }
  /// A general category, such as L, Lu or Letter.
  static std::optional<CharacterSet> of_category(std::string_view name);

  CharacterSet operator~() const;
  CharacterSet operator|(const CharacterSet& other) const;
  CharacterSet operator&(const CharacterSet& other) const { return ~(~*this | ~other); }
  CharacterSet with_other_cases() const;

  bool contains(char32_t code) const { return count_within(code, code) > 0; }
  size_t count_within(char32_t first, char32_t last) const;
  /// Sorted, and with gaps between them.
  const std::vector<Range>& ranges() const { return ranges_; }

 private:
  std::vector<Range> ranges_;
};

/// Each gives a character one spelling, so that comparing spellings compares texts.
enum class Spelling {
  Utf8,
  Json,  ///< Between quotes, with escapes only where JSON needs them.
};

/// One character of the set. Surrogates have no spelling.
Expr spell(Expressions& pool, const CharacterSet& set, Spelling spelling);
Expr spell(Expressions& pool, std::string_view text, Spelling spelling);

/// Any text in which the delimiter does not occur.
Expr text_without(Expressions& pool, std::string_view delimiter);

}  // namespace myna::grammar
