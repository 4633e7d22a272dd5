// Making new strings out of old ones, so that each byte keeps its mark (see MarkedText).
#pragma once

#include <string_view>
#include <vector>

#include "text/jinja/characters.h"
#include "text/jinja/value.h"

namespace myna::jinja {

class TextBuilder {
 public:
  explicit TextBuilder(Budget& budget) : budget_(budget), string_(std::make_shared<String>()) {}

  void append(std::string_view bytes, bool literal = false);
  /// Copies a range of bytes with their marks.
  void copy(const MarkedText& source, size_t begin = 0, size_t end = std::string_view::npos);
  /// Appends what stands for one character of `source`, such as its escape, with that one's mark.
  void substitute(const MarkedText& source, const Character& character, std::string_view bytes);
  void repeat(const MarkedText& source, size_t times);

  Budget& budget() const { return budget_; }
  Value finish() { return {Kind::String, std::move(string_)}; }

 private:
  Budget& budget_;
  std::shared_ptr<String> string_;
};

Value make_string(Budget& budget, std::string_view bytes);
Value substring(Budget& budget, const MarkedText& text, size_t begin, size_t end);

enum class Side { Left, Right, Both };

/// Strips whitespace unless `characters` is given.
Value strip(Budget& budget, const MarkedText& text, const Value& characters, Side side);

/// Splits at runs of whitespace unless `separator` is given. Cuts at most `most` times, counted
/// from `side`; a negative number is no limit.
std::vector<Value> split(Budget& budget, const MarkedText& text, const Value& separator,
                         int64_t most, Side side);
std::vector<Value> split_lines(Budget& budget, const MarkedText& text, bool keep_ends);

Value replace(Budget& budget, const MarkedText& text, std::string_view old_text,
              const MarkedText& new_text, int64_t most);

size_t find_last_text(Budget& budget, std::string_view text, std::string_view needle);

/// Python's `title` starts a word after anything that has no case; Jinja's filter starts one only
/// after whitespace, a hyphen or an opening bracket.
enum class Case { Lower, Upper, Capitalized, PythonTitle, JinjaTitle };

Value change_case(Budget& budget, const MarkedText& text, Case style);

/// Adds `fill` on `side` up to `width` characters.
Value pad(Budget& budget, const MarkedText& text, int64_t width, const MarkedText& fill, Side side);

}  // namespace myna::jinja
