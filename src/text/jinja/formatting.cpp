#include "text/jinja/formatting.h"

#include <algorithm>

#include "text/jinja/access.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace myna::jinja {
namespace {

/// How one value is laid out, in the terms of Python's format specification.
struct Field {
  MarkedText fill{" "};
  char align = 0;  ///< '=' pads between the sign and the digits.
  char sign = 0;
  bool alternate = false;
  bool thousands = false;
  int64_t width = 0;
  std::optional<int64_t> precision;
  char type = 0;
};

class PatternReader {
 public:
  explicit PatternReader(std::string_view text, size_t position = 0)
      : text_(text), position_(position) {}

  size_t position() const { return position_; }

  /// Consumes and returns the next byte if it is one of these; otherwise gives 0.
  char accept(std::string_view choices) {
    const bool matches =
        position_ < text_.size() && choices.find(text_[position_]) != std::string_view::npos;
    return matches ? text_[position_++] : '\0';
  }

  std::string_view until(std::string_view stops) {
    const size_t begin = position_;
    position_ = std::min(text_.find_first_of(stops, begin), text_.size());
    return text_.substr(begin, position_ - begin);
  }

  int64_t number() {
    int64_t result = 0;
    while (const char digit = accept("0123456789")) {
      result = result * 10 + (digit - '0');
      require(result <= 1'000'000, "a number in a format is too large");
    }
    return result;
  }

 private:
  std::string_view text_;
  size_t position_;
};

std::string number_digits(Budget& budget, const Value& value, const Field& field) {
  const bool as_integer =
      field.type == 0 ? value.is_integral()
                      : std::string_view("dxXob").find(field.type) != std::string_view::npos;
  const std::string_view alternate = field.alternate ? "#" : "";
  if (as_integer) {
    const std::string pattern = fmt::format("{{:{}{}}}", alternate, field.type ? field.type : 'd');
    return fmt::format(fmt::runtime(pattern), value.integer());
  }
  if (field.type == 0 && !field.precision) return to_string(budget, value).text().text;
  const bool percent = field.type == '%';
  const char type = percent ? 'f' : field.type ? field.type : 'g';
  const std::string pattern = fmt::format("{{:{}.{}{}}}{}", alternate, field.precision.value_or(6),
                                          type, percent ? "%" : "");
  return fmt::format(fmt::runtime(pattern), value.number() * (percent ? 100 : 1));
}

void print_field(TextBuilder& out, const Value& value, const Field& field) {
  Budget& budget = out.budget();
  const bool as_text =
      field.type == 's' || (field.type == 0 && (!value.is_number() || value.is(Kind::Boolean)));
  std::string sign;
  Value body;
  if (as_text) {
    body = to_string(budget, value);
    if (field.precision) {
      body = substring(budget, body.text(), 0, character_offset(body.bytes(), *field.precision));
    }
  } else {
    std::string digits = number_digits(budget, value, field);
    if (digits.starts_with('-')) {
      sign = "-";
      digits.erase(0, 1);
    } else if (field.sign == '+' || field.sign == ' ') {
      sign = field.sign;
    }
    size_t whole = std::min(digits.find_first_not_of("0123456789"), digits.size());
    for (; field.thousands && whole > 3; whole -= 3) digits.insert(whole - 3, ",");
    body = make_string(budget, digits);
  }
  const auto length = static_cast<int64_t>(sign.size() + count_characters(body.bytes()));
  const int64_t missing = std::max(field.width, length) - length;
  const char align = field.align ? field.align : as_text ? '<' : '>';
  const int64_t before = align == '<' ? 0 : align == '^' ? missing / 2 : missing;
  if (align == '=') out.append(sign);
  out.repeat(field.fill, before);
  if (align != '=') out.append(sign);
  out.copy(body.text());
  out.repeat(field.fill, missing - before);
}

Value repr_of(Budget& budget, const Value& value) {
  TextBuilder out(budget);
  print_repr(out, value);
  return out.finish();
}

Field read_percent_field(PatternReader& reader) {
  Field field{.align = '>'};
  bool zeros = false;
  while (const char flag = reader.accept("-+ #0")) {
    if (flag == '-') field.align = '<';
    if (flag == '+' || (flag == ' ' && field.sign == 0)) field.sign = flag;
    field.alternate |= flag == '#';
    zeros |= flag == '0';
  }
  field.width = reader.number();
  if (reader.accept(".")) field.precision = reader.number();
  field.type = reader.accept("srdixXoeEfFgG");
  require(field.type != 0, "a % in a format is not followed by a known conversion");
  if (field.type == 'i') field.type = 'd';
  if (zeros && field.align == '>' && field.type != 's' && field.type != 'r') {
    field.fill = {"0"};
    field.align = '=';
  }
  return field;
}

Field read_brace_field(Budget& budget, const MarkedText& pattern, size_t begin, size_t end) {
  Field field;
  const std::string_view text = std::string_view(pattern.text).substr(0, end);
  if (begin < end) {
    const size_t after_fill = character_at(text, begin).end;
    if (PatternReader(text, after_fill).accept("<>^=")) {
      field.fill = substring(budget, pattern, begin, after_fill).text();
      begin = after_fill;
    }
  }
  PatternReader reader(text, begin);
  field.align = reader.accept("<>^=");
  field.sign = reader.accept("+- ");
  field.alternate = reader.accept("#") != 0;
  if (reader.accept("0")) {
    field.fill = {"0"};
    if (field.align == 0) field.align = '=';
  }
  field.width = reader.number();
  field.thousands = reader.accept(",") != 0;
  if (reader.accept(".")) field.precision = reader.number();
  field.type = reader.accept("sdxXobeEfFgG%");
  require(reader.position() == end, "a format specification is not understood");
  return field;
}

/// Reads what a field names: `{}`, `{0}` or `{name}`, then any `.attribute` and `[key]`.
Value read_brace_value(Call& call, PatternReader& reader, size_t& next_position) {
  const std::string_view name = reader.until(".[!:}");
  const Value key = path_key(call.budget, name);
  const size_t position = name.empty()        ? next_position++
                          : key.is_integral() ? key.integer()
                                              : call.positional.size();
  Value value = call.required(position, name);
  while (const char opening = reader.accept(".[")) {
    const std::string_view part = reader.until(opening == '.' ? ".[!:}" : "]");
    value = get_item(call.budget, value, path_key(call.budget, part));
    reader.accept("]");
  }
  if (!reader.accept("!")) return value;
  return reader.accept("rs") == 'r' ? repr_of(call.budget, value) : to_string(call.budget, value);
}

}  // namespace

Value format_with_percent(Budget& budget, const MarkedText& pattern, const Value& values) {
  const std::vector<Value> items = values.is(Kind::Tuple) ? values.list() : std::vector{values};
  size_t used = 0;
  TextBuilder out(budget);
  for (PatternReader reader(pattern.text);;) {
    budget.step();
    const size_t begin = reader.position();
    out.copy(pattern, begin, begin + reader.until("%").size());
    if (!reader.accept("%")) break;
    if (reader.accept("%")) {
      out.copy(pattern, reader.position() - 1, reader.position());
      continue;
    }
    Value value;
    if (reader.accept("(")) {
      const std::string_view name = reader.until(")");
      reader.accept(")");
      const Value* found = values.dict().find(name);
      if (found == nullptr) fail("a format needs the value '{:.100}'", name);
      value = *found;
    } else {
      require(used < items.size(), "a format has more fields than values");
      value = items[used++];
    }
    Field field = read_percent_field(reader);
    if (field.type == 'r') {
      value = repr_of(budget, value);
      field.type = 's';
    }
    if (field.type == 'd' && value.is(Kind::Float)) value = truncate_to_integer(value.number());
    print_field(out, value, field);
  }
  require(used == items.size() || values.is(Kind::Dict), "a format has fewer fields than values");
  return out.finish();
}

Value format_with_braces(Call& call) {
  const MarkedText& pattern = call.subject.text();
  size_t next_position = 0;
  TextBuilder out(call.budget);
  for (PatternReader reader(pattern.text);;) {
    call.budget.step();
    const size_t begin = reader.position();
    out.copy(pattern, begin, begin + reader.until("{}").size());
    const char brace = reader.accept("{}");
    if (brace == 0) return out.finish();
    if (reader.accept({&brace, 1})) {
      out.copy(pattern, reader.position() - 1, reader.position());
      continue;
    }
    require(brace == '{', "a format has a single closing brace");
    const Value value = read_brace_value(call, reader, next_position);
    Field field;
    if (reader.accept(":")) {
      const size_t from = reader.position();
      field = read_brace_field(call.budget, pattern, from, from + reader.until("}").size());
    }
    require(reader.accept("}") != 0, "a field of a format is not closed");
    print_field(out, value, field);
  }
}

}  // namespace myna::jinja
