#include "text/grammar/characters.h"

#include <utf8proc.h>

#include <algorithm>
#include <map>
#include <string>

#include "base/error.h"

namespace myna::grammar {
namespace {

/// The characters that JSON does not allow as they are all lie below this.
constexpr char32_t first_never_escaped = '\\' + 1;

std::optional<std::string> json_escape(char32_t code) {
  constexpr std::string_view characters = "\"\\\b\f\n\r\t", letters = "\"\\bfnrt";
  if (code >= 0x20 && code != '"' && code != '\\') return {};
  const size_t index = characters.find(static_cast<char>(code));
  if (index != std::string_view::npos) return std::string{'\\', letters[index]};
  return fmt::format("\\u{:04x}", static_cast<int>(code));
}

Expr spell_block(Expressions& pool, const CharacterSet& set, char32_t base, int length);

/// Appends the choices for `count` bytes from `first_byte` on, which lead the blocks from `base`
/// on.
void spell_blocks(Expressions& pool, const CharacterSet& set, char32_t base, int length,
                  int first_byte, int count, std::vector<Expr>& choices) {
  std::map<Expr, SymbolSet> leads;
  for (int index = 0; index < count; ++index) {
    const Expr rest = spell_block(pool, set, base + (index << 6 * length), length);
    if (rest != no_text) leads[rest].set(first_byte + index);
  }
  for (const auto& [rest, lead] : leads) choices.push_back(pool.sequence(pool.bytes(lead), rest));
}

/// The last `length` bytes of the members that differ from `base` in those bytes alone.
Expr spell_block(Expressions& pool, const CharacterSet& set, char32_t base, int length) {
  const size_t size = size_t{1} << 6 * length, members = set.count_within(base, base + size - 1);
  if (members == 0) return no_text;
  if (length == 0) return empty_text;
  if (members == size) {
    return pool.sequence(pool.byte_range(0x80, 0xBF), spell_block(pool, set, base, length - 1));
  }
  std::vector<Expr> choices;
  spell_blocks(pool, set, base, length - 1, 0x80, 64, choices);
  return pool.choice(std::move(choices));
}

Expr spell_utf8(Expressions& pool, const CharacterSet& set) {
  std::vector<Expr> choices;
  spell_blocks(pool, set, 0, 0, 0, 128, choices);
  if (set.count_within(0x80, last_character) > 0) {
    const CharacterSet three_bytes({{0x800, 0xD7FF}, {0xE000, 0xFFFF}});
    spell_blocks(pool, set & CharacterSet({{0x80, 0x7FF}}), 0, 1, 0xC0, 32, choices);
    spell_blocks(pool, set & three_bytes, 0, 2, 0xE0, 16, choices);
    spell_blocks(pool, set & CharacterSet({{0x10000, last_character}}), 0, 3, 0xF0, 5, choices);
  }
  return pool.choice(std::move(choices));
}

}  // namespace

CharacterSet::CharacterSet(std::vector<Range> ranges) {
  std::sort(ranges.begin(), ranges.end());
  for (const Range& range : ranges) {
    if (!ranges_.empty() && range.first <= ranges_.back().second + 1) {
      ranges_.back().second = std::max(ranges_.back().second, range.second);
    } else {
      ranges_.push_back(range);
    }
  }
}

std::optional<CharacterSet> CharacterSet::of_category(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> long_names[] = {
      {"Letter", "L"},
      {"Uppercase_Letter", "Lu"},
      {"Lowercase_Letter", "Ll"},
      {"Mark", "M"},
      {"Number", "N"},
      {"Decimal_Number", "Nd"},
      {"Symbol", "S"},
      {"Punctuation", "P"},
      {"Separator", "Z"},
      {"Control", "Cc"}};
  for (const auto& [long_name, short_name] : long_names) {
    if (name == long_name) name = short_name;
  }
  if (name.empty() || name.size() > 2) return {};
  std::vector<Range> ranges;
  for (char32_t code = 0; code <= last_character; ++code) {
    const char* category = utf8proc_category_string(static_cast<utf8proc_int32_t>(code));
    if (category[0] != name[0] || (name.size() == 2 && category[1] != name[1])) continue;
    if (ranges.empty() || ranges.back().second + 1 != code) ranges.emplace_back(code, code);
    ranges.back().second = code;
  }
  if (ranges.empty()) return {};
  return CharacterSet(std::move(ranges));
}

CharacterSet CharacterSet::operator~() const {
  CharacterSet result;
  char32_t next = 0;
  for (const auto& [first, last] : ranges_) {
    if (first > next) result.ranges_.emplace_back(next, first - 1);
    next = last + 1;
  }
  if (next <= last_character) result.ranges_.emplace_back(next, last_character);
  return result;
}

CharacterSet CharacterSet::operator|(const CharacterSet& other) const {
  std::vector<Range> ranges = ranges_;
  ranges.insert(ranges.end(), other.ranges_.begin(), other.ranges_.end());
  return CharacterSet(std::move(ranges));
}

CharacterSet CharacterSet::with_other_cases() const {
  constexpr char32_t last_cased = 0x1E943;
  std::vector<Range> ranges = ranges_;
  for (const auto& [first, last] : ranges_) {
    for (char32_t code = first; code <= std::min(last, last_cased); ++code) {
      const auto value = static_cast<utf8proc_int32_t>(code);
      for (const char32_t other : {utf8proc_tolower(value), utf8proc_toupper(value)}) {
        // Engines disagree on the few letters, such as the Kelvin sign, whose case is ASCII.
        if (other != code && (other < 0x80) == (code < 0x80)) ranges.emplace_back(other, other);
      }
    }
  }
  return CharacterSet(std::move(ranges));
}

size_t CharacterSet::count_within(char32_t first, char32_t last) const {
  auto range = std::partition_point(ranges_.begin(), ranges_.end(),
                                    [&](const Range& other) { return other.second < first; });
  size_t count = 0;
  for (; range != ranges_.end() && range->first <= last; ++range) {
    count += std::min(range->second, last) - std::max(range->first, first) + 1;
  }
  return count;
}

Expr spell(Expressions& pool, const CharacterSet& set, Spelling spelling) {
  if (spelling == Spelling::Utf8) return spell_utf8(pool, set);
  const CharacterSet escaped({{0, 0x1F}, {'"', '"'}, {'\\', '\\'}});
  std::vector<Expr> choices = {spell_utf8(pool, set & ~escaped)};
  for (char32_t code = 0; code < first_never_escaped; ++code) {
    if (!set.contains(code)) continue;
    if (const auto escape = json_escape(code)) choices.push_back(pool.literal(*escape));
  }
  return pool.choice(std::move(choices));
}

Expr spell(Expressions& pool, std::string_view text, Spelling spelling) {
  if (spelling == Spelling::Utf8) return pool.literal(text);
  std::string spelled;
  for (const char byte : text) {
    spelled += json_escape(static_cast<unsigned char>(byte)).value_or(std::string(1, byte));
  }
  return pool.literal(spelled);
}

Expr text_without(Expressions& pool, std::string_view delimiter) {
  const Expr text = pool.repeat(spell_utf8(pool, CharacterSet::all()));
  if (delimiter.empty()) return text;
  const Expr anything = pool.repeat(pool.byte_range(0, 255));
  return pool.without(text, pool.sequence({anything, pool.literal(delimiter), anything}));
}

}  // namespace myna::grammar
