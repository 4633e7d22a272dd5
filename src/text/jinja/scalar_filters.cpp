// The filters that treat their subject as one value: text, numbers and JSON.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "text/jinja/access.h"
#include "text/jinja/formatting.h"
#include "text/jinja/json_values.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace myna::jinja {
namespace {

Value filter_string(Call& call) { return to_string(call.budget, call.subject); }

Value filter_default(Call& call) {
  if (call.flag(1, "boolean") ? call.subject.is_true() : call.subject.is_defined()) {
    return call.subject;
  }
  const Value* fallback = call.find(0, "default_value");
  return fallback != nullptr ? *fallback : make_string(call.budget, "");
}

template <Case style>
Value filter_case(Call& call) {
  return change_case(call.budget, filter_string(call).text(), style)
      .with_markup(call.subject.is_markup());
}

Value filter_trim(Call& call) {
  return strip(call.budget, filter_string(call).text(), call.optional(0, "chars"), Side::Both)
      .with_markup(call.subject.is_markup());
}

Value filter_center(Call& call) {
  return pad(call.budget, filter_string(call).text(), call.integer(0, "width", 80), {" "},
             Side::Both);
}

Value filter_replace(Call& call) {
  return replace(call.budget, filter_string(call).text(),
                 to_string(call.budget, call.required(0, "old")).bytes(),
                 to_string(call.budget, call.required(1, "new")).text(),
                 call.integer(2, "count", -1));
}

Value filter_format(Call& call) {
  const bool by_name = !call.named.empty();
  const Value values = make_list(call.budget, by_name ? std::vector<Value>() : call.positional,
                                 by_name ? Kind::Dict : Kind::Tuple);
  if (by_name) add_entries(call, values.as<Container>());
  return format_with_percent(call.budget, filter_string(call).text(), values);
}

/// An indentation is given as text or as a number of spaces.
Value indentation(Budget& budget, const Value& width) {
  return width.is(Kind::String) ? width
                                : apply(budget, Operator::Multiply, Value::of_text(" "), width);
}

Value filter_indent(Call& call) {
  const Value width = call.optional(0, "width");
  const Value margin = indentation(call.budget, width.is_given() ? width : Value::of_integer(4));
  const Value ended = apply(call.budget, Operator::Add, call.subject, Value::of_text("\n"));
  const std::vector<Value> lines = split_lines(call.budget, ended.text(), false);
  TextBuilder out(call.budget);
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i > 0) out.append("\n");
    if (i == 0 ? call.flag(1, "first") : lines[i].is_true() || call.flag(2, "blank")) {
      out.copy(margin.text());
    }
    out.copy(lines[i].text());
  }
  return out.finish();
}

Value filter_truncate(Call& call) {
  const size_t most = std::max<int64_t>(call.integer(0, "length", 255), 0);
  const size_t leeway = std::max<int64_t>(call.integer(3, "leeway", 5), 0);
  const Value* given_end = call.find(2, "end");
  const Value end = given_end != nullptr ? *given_end : Value::of_text("...");
  require(most >= length(end), "truncate needs a length of at least {}", length(end));
  if (length(call.subject) <= most + leeway) return call.subject;
  const std::string_view text = call.subject.bytes();
  size_t kept = character_offset(text, most - length(end));
  if (!call.flag(1, "killwords")) kept = std::min(kept, text.substr(0, kept).rfind(' '));
  return apply(call.budget, Operator::Add, substring(call.budget, call.subject.text(), 0, kept),
               end);
}

Value filter_wordcount(Call& call) {
  const Value text = filter_string(call);
  int64_t words = 0;
  bool in_word = false;
  for (size_t at = 0; at < text.bytes().size();) {
    const Character character = character_at(text.bytes(), at);
    const bool is_word =
        character.code == '_' || is_letter(character.code) || is_digit(character.code);
    if (is_word && !in_word) ++words;
    in_word = is_word;
    at = character.end;
  }
  return Value::of_integer(words);
}

/// Reads a whole string as Python's int or float would; `base` is given for integers only.
template <class Number, class... Base>
std::optional<Number> read_number(Call& call, Base... base) {
  std::string text(strip(call.budget, call.subject.text(), {}, Side::Both).bytes());
  std::erase(text, '_');
  const char* end = text.data() + text.size();
  Number number{};
  const auto parsed =
      std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, number, base...);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

std::optional<double> subject_as_float(Call& call) {
  if (call.subject.is(Kind::String)) return read_number<double>(call);
  return call.subject.is_number() ? std::optional(call.subject.number()) : std::nullopt;
}

Value filter_float(Call& call) {
  if (const auto number = subject_as_float(call)) return Value::of_float(*number);
  const Value* fallback = call.find(0, "default");
  return fallback != nullptr ? *fallback : Value::of_float(0);
}

Value filter_int(Call& call) {
  if (call.subject.is_integral()) return Value::of_integer(call.subject.integer());
  if (call.subject.is(Kind::String)) {
    const int64_t base = call.integer(1, "base", 10);
    require(base >= 2 && base <= 36, "the base of an integer must be from 2 to 36");
    if (const auto number = read_number<int64_t>(call, static_cast<int>(base))) {
      return Value::of_integer(*number);
    }
  }
  const auto number = subject_as_float(call);
  if (number && std::isfinite(*number)) return truncate_to_integer(*number);
  const Value* fallback = call.find(0, "default");
  return fallback != nullptr ? *fallback : Value::of_integer(0);
}

Value filter_abs(Call& call) {
  return std::signbit(call.subject.number()) ? negate(call.subject) : call.subject;
}

Value filter_round(Call& call) {
  const int64_t digits = std::clamp<int64_t>(call.integer(0, "precision", 0), -300, 300);
  const Value method = call.optional(1, "method");
  const double number = call.subject.number();
  const double scale = std::pow(10.0, static_cast<double>(digits));
  if (method.is_given() && method.bytes() != "common") {
    const bool up = method.bytes() == "ceil";
    require(up || method.bytes() == "floor", "round takes the method common, ceil or floor");
    return Value::of_float((up ? std::ceil(number * scale) : std::floor(number * scale)) / scale);
  }
  if (digits < 0) {
    const double unit = std::pow(10.0, static_cast<double>(-digits));
    const double rounded = std::nearbyint(number / unit) * unit;
    return call.subject.is_integral() ? truncate_to_integer(rounded) : Value::of_float(rounded);
  }
  if (call.subject.is_integral()) return call.subject;
  // Through decimal digits, since scaling first would move a number such as 2.675 onto the tie.
  call.subject = Value::of_text(fmt::format("{:.{}f}", number, digits));
  return filter_float(call);
}

Value filter_tojson(Call& call) {
  JsonStyle style{.ensure_ascii = call.flag(0, "ensure_ascii"),
                  .sort_keys = call.flag(3, "sort_keys")};
  if (const Value indent = call.optional(1, "indent"); indent.is_given()) {
    style.indent = indentation(call.budget, indent).text();
    style.item_separator = {","};
  }
  if (const Value separators = call.optional(2, "separators"); separators.is_given()) {
    require(separators.list().size() == 2, "tojson takes two separators");
    style.item_separator = separators.list()[0].text();
    style.key_separator = separators.list()[1].text();
  }
  TextBuilder out(call.budget);
  print_json(out, call.subject, style);
  return out.finish();
}

Value filter_from_json(Call& call) {
  // The values are not charged one by one, so an estimate is paid for the rest of the run.
  constexpr size_t value_bytes_per_text_byte = 32;
  const MarkedText& text = call.subject.text();
  call.budget.charge(text.text.size() * value_bytes_per_text_byte);
  return from_json_text(text.text, !text.literal.empty());
}

Value filter_attr(Call& call) {
  const Value name = call.required(0, "name");
  Value found = get_attribute(call.budget, call.subject, name);
  return call.subject.is(Kind::Dict) && !found.is(Kind::Function) ? Value::undefined(name) : found;
}

Value filter_escape(Call& call) { return to_markup(call.budget, call.subject); }

}  // namespace

BuiltinTable scalar_filters() {
  static constexpr auto table = std::to_array<NamedBuiltin>({
      {"abs", filter_abs},
      {"attr", filter_attr},
      {"capitalize", filter_case<Case::Capitalized>},
      {"center", filter_center},
      {"d", filter_default},
      {"default", filter_default},
      {"e", filter_escape},
      {"escape", filter_escape},
      {"float", filter_float},
      {"format", filter_format},
      {"from_json", filter_from_json},
      {"indent", filter_indent},
      {"int", filter_int},
      {"lower", filter_case<Case::Lower>},
      {"replace", filter_replace},
      {"round", filter_round},
      {"safe", [](Call& call) { return filter_string(call).with_markup(true); }},
      {"string", filter_string},
      {"title", filter_case<Case::JinjaTitle>},
      {"tojson", filter_tojson},
      {"trim", filter_trim},
      {"truncate", filter_truncate},
      {"upper", filter_case<Case::Upper>},
      {"wordcount", filter_wordcount},
  });
  return table;
}

}  // namespace myna::jinja
