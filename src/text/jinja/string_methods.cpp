// The methods of Python's str.
#include <algorithm>
#include <array>

#include "text/jinja/access.h"
#include "text/jinja/formatting.h"
#include "text/jinja/strings.h"

namespace myna::jinja {
namespace {

template <Case style>
Value string_case(Call& call) {
  return change_case(call.budget, call.subject.text(), style);
}

template <Side side>
Value string_strip(Call& call) {
  return strip(call.budget, call.subject.text(), call.optional(0, "chars"), side);
}

template <Side side>
Value string_split(Call& call) {
  return make_list(call.budget, split(call.budget, call.subject.text(), call.optional(0, "sep"),
                                      call.integer(1, "maxsplit", -1), side));
}

Value string_splitlines(Call& call) {
  return make_list(call.budget,
                   split_lines(call.budget, call.subject.text(), call.flag(0, "keepends")));
}

template <Side side>
Value string_partition(Call& call) {
  const Value separator = call.required(0, "sep");
  const MarkedText& text = call.subject.text();
  size_t begin = side == Side::Left ? find_text(text.text, separator.bytes())
                                    : find_last_text(call.budget, text.text, separator.bytes());
  size_t end = begin + separator.bytes().size();
  if (begin == std::string::npos) begin = end = side == Side::Left ? text.text.size() : 0;
  return make_list(
      call.budget,
      {substring(call.budget, text, 0, begin), substring(call.budget, text, begin, end),
       substring(call.budget, text, end, text.text.size())},
      Kind::Tuple);
}

template <Side side>
Value string_pad(Call& call) {
  const Value fill = call.optional(1, "fillchar");
  return pad(call.budget, call.subject.text(), call.required(0, "width").integer(),
             fill.is_given() ? fill.text() : MarkedText{" "}, side);
}

Value string_zfill(Call& call) {
  const MarkedText& text = call.subject.text();
  const int64_t sign = text.text.starts_with('-') || text.text.starts_with('+') ? 1 : 0;
  const int64_t width = std::max<int64_t>(call.required(0, "width").integer(), 0);
  const Value digits = substring(call.budget, text, sign, text.text.size());
  TextBuilder out(call.budget);
  out.copy(text, 0, sign);
  out.copy(pad(call.budget, digits.text(), width - sign, {"0"}, Side::Left).text());
  return out.finish();
}

Value string_replace(Call& call) {
  return replace(call.budget, call.subject.text(), call.required(0, "old").bytes(),
                 call.required(1, "new").text(), call.integer(2, "count", -1));
}

Value string_join(Call& call) {
  TextBuilder out(call.budget);
  const std::vector<Value> parts = elements(call.budget, call.required(0, "iterable"));
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) out.copy(call.subject.text());
    out.copy(parts[i].text());
  }
  return out.finish();
}

/// The part of the subject that the optional `start` and `end` arguments select.
Value searched_part(Call& call) {
  if (call.positional.size() < 2) return call.subject;
  return get_slice(call.budget, call.subject, {call.optional(1, "start"), call.optional(2, "end")});
}

template <Side side>
bool has_affix(std::string_view text, std::string_view affix) {
  return side == Side::Left ? text.starts_with(affix) : text.ends_with(affix);
}

template <Side side>
Value string_has_affix(Call& call) {
  const Value part = searched_part(call);
  const Value wanted = call.required(0, "affix");
  for (const Value& affix : wanted.is_list() ? wanted.list() : std::vector{wanted}) {
    call.budget.step();
    if (has_affix<side>(part.bytes(), affix.bytes())) return Value::of_bool(true);
  }
  return Value::of_bool(false);
}

template <Side side>
Value string_remove_affix(Call& call) {
  const MarkedText& text = call.subject.text();
  const Value affix = call.required(0, "affix");
  if (!has_affix<side>(text.text, affix.bytes())) return call.subject;
  const size_t begin = side == Side::Left ? affix.bytes().size() : 0;
  return substring(call.budget, text, begin, begin + text.text.size() - affix.bytes().size());
}

template <Side side>
Value string_find(Call& call) {
  const Value part = searched_part(call);
  const Value needle = call.required(0, "sub");
  const size_t at = side == Side::Left ? find_text(part.bytes(), needle.bytes())
                                       : find_last_text(call.budget, part.bytes(), needle.bytes());
  if (at == std::string::npos) return Value::of_integer(-1);
  const Value skipped = get_slice(call.budget, call.subject,
                                  {.stop = Value::of_integer(call.integer(1, "start", 0))});
  return Value::of_unsigned(length(skipped) + count_characters(part.bytes().substr(0, at)));
}

template <Side side>
Value string_index(Call& call) {
  Value index = string_find<side>(call);
  require(index.integer() >= 0, "the string does not hold that text");
  return index;
}

Value string_count(Call& call) {
  const Value part = searched_part(call);
  const Value wanted = call.required(0, "sub");
  const std::string_view needle = wanted.bytes();
  if (needle.empty()) return Value::of_unsigned(length(part) + 1);
  int64_t count = 0;
  for (size_t at = 0; (at = find_text(part.bytes(), needle, at)) != std::string::npos; ++count) {
    at += needle.size();
  }
  return Value::of_integer(count);
}

using CharacterTest = bool (*)(char32_t);

bool any_character(std::string_view text, CharacterTest test, bool answer = true) {
  for (size_t at = 0; at < text.size(); at = character_at(text, at).end) {
    if (test(character_at(text, at).code) == answer) return true;
  }
  return false;
}

template <CharacterTest test>
Value string_is_all(Call& call) {
  return Value::of_bool(call.subject.is_true() &&
                        !any_character(call.subject.bytes(), test, false));
}

template <CharacterTest wanted, CharacterTest other>
Value string_is_case(Call& call) {
  const std::string_view text = call.subject.bytes();
  return Value::of_bool(any_character(text, wanted) && !any_character(text, other));
}

bool is_letter_or_digit(char32_t code) { return is_letter(code) || is_digit(code); }

}  // namespace

BuiltinTable string_methods() {
  static constexpr auto table = std::to_array<NamedBuiltin>({
      {"capitalize", string_case<Case::Capitalized>},
      {"center", string_pad<Side::Both>},
      {"count", string_count},
      {"endswith", string_has_affix<Side::Right>},
      {"find", string_find<Side::Left>},
      {"format", format_with_braces},
      {"index", string_index<Side::Left>},
      {"isalnum", string_is_all<is_letter_or_digit>},
      {"isalpha", string_is_all<is_letter>},
      {"isdecimal", string_is_all<is_digit>},
      {"isdigit", string_is_all<is_digit>},
      {"islower", string_is_case<is_lower, is_upper>},
      {"isnumeric", string_is_all<is_digit>},
      {"isspace", string_is_all<is_space>},
      {"isupper", string_is_case<is_upper, is_lower>},
      {"join", string_join},
      {"ljust", string_pad<Side::Right>},
      {"lower", string_case<Case::Lower>},
      {"lstrip", string_strip<Side::Left>},
      {"partition", string_partition<Side::Left>},
      {"removeprefix", string_remove_affix<Side::Left>},
      {"removesuffix", string_remove_affix<Side::Right>},
      {"replace", string_replace},
      {"rfind", string_find<Side::Right>},
      {"rindex", string_index<Side::Right>},
      {"rjust", string_pad<Side::Left>},
      {"rpartition", string_partition<Side::Right>},
      {"rsplit", string_split<Side::Right>},
      {"rstrip", string_strip<Side::Right>},
      {"split", string_split<Side::Left>},
      {"splitlines", string_splitlines},
      {"startswith", string_has_affix<Side::Left>},
      {"strip", string_strip<Side::Both>},
      {"title", string_case<Case::PythonTitle>},
      {"upper", string_case<Case::Upper>},
      {"zfill", string_zfill},
  });
  return table;
}

}  // namespace myna::jinja
