#include "text/jinja/strings.h"

#include <algorithm>

namespace myna::jinja {
namespace {

constexpr size_t nowhere = std::string_view::npos;

auto first_mark_ending_after(const MarkedText& text, size_t offset) {
  return std::partition_point(text.literal.begin(), text.literal.end(),
                              [&](const MarkedText::Range& range) { return range.end <= offset; });
}

std::vector<Value> split_words(Budget& budget, const MarkedText& text, int64_t most) {
  const std::string_view bytes = text.text;
  std::vector<Value> words;
  for (size_t begin = skip_spaces(bytes, 0); begin < bytes.size(); --most) {
    size_t end = most == 0 ? bytes.size() : begin;
    while (end < bytes.size() && !is_space(character_at(bytes, end).code)) {
      end = character_at(bytes, end).end;
    }
    words.push_back(substring(budget, text, begin, end));
    begin = skip_spaces(bytes, end);
  }
  return words;
}

std::vector<Value> split_words_back(Budget& budget, const MarkedText& text, int64_t most) {
  const std::string_view bytes = text.text;
  std::vector<Value> words;
  for (size_t end = skip_spaces_back(bytes, bytes.size()); end > 0; --most) {
    size_t begin = most == 0 ? 0 : end;
    while (begin > 0 && !is_space(character_before(bytes, begin).code)) {
      begin = character_before(bytes, begin).begin;
    }
    words.push_back(substring(budget, text, begin, end));
    end = skip_spaces_back(bytes, begin);
  }
  std::reverse(words.begin(), words.end());
  return words;
}

bool is_cased(char32_t code) { return is_lower(code) || is_upper(code); }

bool wants_upper_case(Case style, const Character& character, char32_t previous) {
  if (style == Case::Lower || style == Case::Upper) return style == Case::Upper;
  if (character.begin == 0) return true;
  if (style == Case::PythonTitle) return !is_cased(previous);
  return style == Case::JinjaTitle &&
         (is_space(previous) || std::u32string_view(U"-({[<").find(previous) != nowhere);
}

}  // namespace

void TextBuilder::append(std::string_view bytes, bool literal) {
  MarkedText& content = string_->content;
  const size_t begin = content.text.size();
  const size_t end = begin + bytes.size();
  string_->charge(budget_, end + content.literal.size() * sizeof(MarkedText::Range));
  content.text += bytes;
  if (!literal || bytes.empty()) return;
  if (!content.literal.empty() && content.literal.back().end == begin) {
    content.literal.back().end = end;
  } else {
    content.literal.push_back({begin, end});
  }
}

void TextBuilder::copy(const MarkedText& source, size_t begin, size_t end) {
  const std::string_view bytes = source.text;
  end = std::min(end, bytes.size());
  begin = std::min(begin, end);
  for (auto mark = first_mark_ending_after(source, begin);
       mark != source.literal.end() && mark->begin < end; ++mark) {
    const size_t from = std::max(mark->begin, begin);
    const size_t to = std::min(mark->end, end);
    append(bytes.substr(begin, from - begin));
    append(bytes.substr(from, to - from), true);
    begin = to;
  }
  append(bytes.substr(begin, end - begin));
}

void TextBuilder::substitute(const MarkedText& source, const Character& character,
                             std::string_view bytes) {
  budget_.step();
  const auto mark = first_mark_ending_after(source, character.begin);
  append(bytes, mark != source.literal.end() && mark->begin < character.end);
}

void TextBuilder::repeat(const MarkedText& source, size_t times) {
  if (source.text.empty()) return;
  budget_.check_size(times, source.text.size());
  for (; times > 0; --times) {
    budget_.step();
    copy(source);
  }
}

Value make_string(Budget& budget, std::string_view bytes) {
  TextBuilder result(budget);
  result.append(bytes);
  return result.finish();
}

Value substring(Budget& budget, const MarkedText& text, size_t begin, size_t end) {
  TextBuilder result(budget);
  result.copy(text, begin, end);
  return result.finish();
}

Value strip(Budget& budget, const MarkedText& text, const Value& characters, Side side) {
  const std::string_view bytes = text.text;
  const auto is_stripped = [&](const Character& character) {
    if (!characters.is_given()) return is_space(character.code);
    budget.step();
    return find_text(characters.bytes(),
                     bytes.substr(character.begin, character.end - character.begin)) != nowhere;
  };
  size_t begin = 0;
  size_t end = bytes.size();
  while (side != Side::Right && begin < end && is_stripped(character_at(bytes, begin))) {
    begin = character_at(bytes, begin).end;
  }
  while (side != Side::Left && begin < end && is_stripped(character_before(bytes, end))) {
    end = character_before(bytes, end).begin;
  }
  return substring(budget, text, begin, end);
}

std::vector<Value> split(Budget& budget, const MarkedText& text, const Value& separator,
                         int64_t most, Side side) {
  most = std::max<int64_t>(most, -1);
  const bool forward = side == Side::Left;
  if (!separator.is_given()) {
    return forward ? split_words(budget, text, most) : split_words_back(budget, text, most);
  }
  const std::string_view needle = separator.bytes();
  require(!needle.empty(), "cannot split at an empty separator");
  std::vector<Value> parts;
  size_t begin = 0;
  size_t end = text.text.size();
  for (; most != 0; --most) {
    const std::string_view rest = std::string_view(text.text).substr(0, end);
    const size_t at =
        forward ? find_text(rest, needle, begin) : find_last_text(budget, rest, needle);
    if (at == nowhere) break;
    if (forward) {
      parts.push_back(substring(budget, text, begin, at));
      begin = at + needle.size();
    } else {
      parts.push_back(substring(budget, text, at + needle.size(), end));
      end = at;
    }
  }
  parts.push_back(substring(budget, text, begin, end));
  if (!forward) std::reverse(parts.begin(), parts.end());
  return parts;
}

std::vector<Value> split_lines(Budget& budget, const MarkedText& text, bool keep_ends) {
  const std::string_view bytes = text.text;
  std::vector<Value> lines;
  size_t begin = 0;
  for (size_t at = 0; at < bytes.size();) {
    const Character character = character_at(bytes, at);
    at = character.end;
    if (!is_line_break(character.code)) continue;
    if (bytes.substr(character.begin).starts_with("\r\n")) ++at;
    lines.push_back(substring(budget, text, begin, keep_ends ? at : character.begin));
    begin = at;
  }
  if (begin < bytes.size()) lines.push_back(substring(budget, text, begin, bytes.size()));
  return lines;
}

Value replace(Budget& budget, const MarkedText& text, std::string_view old_text,
              const MarkedText& new_text, int64_t most) {
  TextBuilder result(budget);
  size_t copied = 0;
  size_t from = 0;
  for (most = std::max<int64_t>(most, -1); most != 0; --most) {
    budget.step();
    const size_t at = find_text(text.text, old_text, from);
    if (at == nowhere) break;
    result.copy(text, copied, at);
    result.copy(new_text);
    from = copied = at + old_text.size();
    // An empty needle matches once before each character, and at the end.
    if (old_text.empty()) from = at < text.text.size() ? character_at(text.text, at).end : at + 1;
  }
  result.copy(text, copied);
  return result.finish();
}

size_t find_last_text(Budget& budget, std::string_view text, std::string_view needle) {
  if (needle.size() > text.size()) return nowhere;
  for (size_t at = text.size() - needle.size() + 1; at-- > 0;) {
    if (!needle.empty() && text[at] != needle[0]) continue;
    budget.step();
    if (text.substr(at).starts_with(needle)) return at;
  }
  return nowhere;
}

Value change_case(Budget& budget, const MarkedText& text, Case style) {
  const std::string_view bytes = text.text;
  TextBuilder result(budget);
  char32_t previous = 0;
  for (size_t at = 0; at < bytes.size();) {
    const Character character = character_at(bytes, at);
    at = character.end;
    if (wants_upper_case(style, character, previous)) {
      result.substitute(text, character, upper_case(character.code));
    } else {
      const bool is_final_sigma = character.code == U'Σ' && is_cased(previous) &&
                                  (at == bytes.size() || !is_cased(character_at(bytes, at).code));
      result.substitute(text, character, is_final_sigma ? "ς" : lower_case(character.code));
    }
    previous = character.code;
  }
  return result.finish();
}

Value pad(Budget& budget, const MarkedText& text, int64_t width, const MarkedText& fill,
          Side side) {
  const auto length = static_cast<int64_t>(count_characters(text.text));
  const int64_t missing = std::max(width, length) - length;
  int64_t left = side == Side::Left ? missing : 0;
  // Python's `center` puts an odd one out on the left only when the width is odd too.
  if (side == Side::Both) left = missing / 2 + (missing & width & 1);
  TextBuilder result(budget);
  result.repeat(fill, left);
  result.copy(text);
  result.repeat(fill, missing - left);
  return result.finish();
}

}  // namespace myna::jinja
