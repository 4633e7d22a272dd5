// The keywords for types, constants, counts, strings and numbers.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "text/grammar/regex.h"
#include "text/grammar/schema/formats.h"
#include "text/grammar/schema/reader.h"

namespace myna::grammar {
namespace {

Types types_named(const Json& name) {
  constexpr std::pair<std::string_view, Types> named[] = {
      {"null", null_type},       {"boolean", true_type | false_type},
      {"integer", integer_type}, {"number", number_types},
      {"string", string_type},   {"array", array_type},
      {"object", object_type}};
  for (const auto& [text, types] : named) {
    if (name.is_string() && name.get_ref<const std::string&>() == text) return types;
  }
  return 0;
}

}  // namespace

FormulaId SchemaReader::read_type(const Keyword& keyword) {
  Types types = 0;
  // A single value iterates as itself.
  for (const Json& name : keyword.value) {
    expect(keyword, !keyword.value.is_object() && types_named(name) != 0,
           "null, boolean, integer, number, string, array or object, or a list of these");
    types |= types_named(name);
  }
  return of_type(keyword, types);
}

FormulaId SchemaReader::read_constants(const Keyword& keyword) {
  if (keyword.place.keyword == "const") return one_of_constants(keyword, {&keyword.value}, 0);
  expect(keyword, keyword.value.is_array(), "a list");
  enum_values_ += keyword.value.size();
  if (enum_values_ > limits_.schema_enum_values) {
    document_.reject(keyword.place,
                     fmt::format("more than {} enum values (--max-schema-enum-values)",
                                 limits_.schema_enum_values));
  }
  std::vector<const Json*> values;
  for (const Json& value : keyword.value) values.push_back(&value);
  return one_of_constants(keyword, values, 0);
}

FormulaId SchemaReader::one_of_constants(const Keyword& keyword,
                                         const std::vector<const Json*>& values, int depth) {
  if (depth > limits_.schema_nesting) document_.reject(keyword.place, "nests too deeply");
  std::vector<FormulaId> choices;
  std::vector<Expr> strings, numbers, spellings;
  Types types = 0;
  for (const Json* value : values) {
    if (value->is_structured()) {
      choices.push_back(equal_container(keyword, *value, depth));
    } else if (value->is_string()) {
      types |= string_type;
      strings.push_back(spell(pool_, value->get_ref<const std::string&>(), spelling_));
    } else if (value->is_number()) {
      types |= number_types;
      const Decimal number = decimal_of(keyword, *value);
      numbers.push_back(numbers_equal_to(pool_, number));
      spellings.push_back(pool_.literal(number.text()));
    } else {
      types |= value->is_null() ? null_type : value->get<bool>() ? true_type : false_type;
    }
  }
  std::vector<FormulaId> scalars = {of_type(keyword, types)};
  if (!strings.empty()) {
    scalars.push_back(add(
        keyword, {.kind = Kind::Strings, .types = string_type, .texts = pool_.choice(strings)}));
  }
  if (!numbers.empty()) {
    scalars.push_back(add(keyword, {.kind = Kind::Numbers,
                                    .types = number_types,
                                    .texts = pool_.choice(numbers),
                                    .spellings = pool_.choice(spellings)}));
  }
  if (types != 0) choices.push_back(all_of(keyword, std::move(scalars)));
  return any_of(keyword, std::move(choices));
}

FormulaId SchemaReader::equal_container(const Keyword& keyword, const Json& value, int depth) {
  const Keyword typed = {keyword.place, value, value.is_array() ? array_type : object_type};
  std::vector<FormulaId> parts = {of_type(keyword, typed.types)};
  std::vector<Expr> names;
  uint32_t count = 0;
  for (const auto& item : value.items()) {
    const FormulaId equal = one_of_constants(keyword, {&item.value()}, depth + 1);
    if (value.is_array()) {
      parts.push_back(
          add(typed, {.kind = Kind::Items, .value = equal, .positions = {count, count}}));
      ++count;
    } else {
      names.push_back(spell(pool_, item.key(), spelling_));
      parts.push_back(add(typed, {.kind = Kind::Required, .texts = names.back()}));
      parts.push_back(add(typed, {.kind = Kind::Property, .texts = names.back(), .value = equal}));
    }
  }
  if (value.is_array()) {
    parts.push_back(add(typed, {.kind = Kind::ItemCount, .counts = {count, count}}));
  } else {
    const Expr others = pool_.without(any_name_, pool_.choice(std::move(names)));
    parts.push_back(add(typed, {.kind = Kind::Members, .texts = others, .value = no_value}));
  }
  return all_of(keyword, std::move(parts));
}

uint32_t SchemaReader::count_of(Place place, uint32_t fallback) const {
  const Json* value = find_keyword(*place.schema, place.keyword);
  if (!value) return fallback;
  const double count = value->is_number() ? value->get<double>() : -1;
  if (count < 0 || count != std::floor(count)) {
    document_.reject(place, "must be a whole number that is not negative");
  }
  // No output is this long.
  return static_cast<uint32_t>(std::min<double>(count, INT32_MAX));
}

FormulaId SchemaReader::read_count(const Keyword& keyword) {
  const uint32_t count = count_of(keyword.place, 0);
  const Kind kind = keyword.types == string_type  ? Kind::Length
                    : keyword.types == array_type ? Kind::ItemCount
                                                  : Kind::MemberCount;
  const bool is_min = keyword.place.keyword.starts_with("min");
  return add(keyword, {.kind = kind, .counts = is_min ? Counts{count} : Counts{0, count}});
}

Expr SchemaReader::texts_matching(Place place, std::string_view pattern) {
  return compile_regex(pool_, pattern,
                       {"schema " + document_.describe(place), spelling_, true, limits_.nesting});
}

FormulaId SchemaReader::read_pattern(const Keyword& keyword) {
  expect(keyword, keyword.value.is_string(), "a string");
  const Expr texts = texts_matching(keyword.place, keyword.value.get<std::string>());
  return add(keyword, {.kind = Kind::Strings, .texts = texts});
}

FormulaId SchemaReader::read_format(const Keyword& keyword) {
  expect(keyword, keyword.value.is_string(), "a string");
  const auto pattern = format_pattern(keyword.value.get<std::string>());
  if (!pattern) return any_value;  // To a validator, a format that it does not know is a comment.
  return add(keyword, {.kind = Kind::Strings,
                       .texts = compile_regex(pool_, *pattern, {.spelling = spelling_})});
}

Decimal SchemaReader::decimal_of(const Keyword& keyword, const Json& number) const {
  expect(keyword, number.is_number() && std::isfinite(number.get<double>()), "a number");
  if (!number.is_number_float()) return Decimal(number.dump());
  char text[400];
  char* end =
      std::to_chars(text, std::end(text), number.get<double>(), std::chars_format::fixed).ptr;
  return Decimal({text, end});
}

FormulaId SchemaReader::read_bound(const Keyword& keyword) {
  const std::string_view name = keyword.place.keyword;
  const bool is_lower = name == "minimum" || name == "exclusiveMinimum";
  bool inclusive = !name.starts_with("exclusive");
  // In draft 4, the exclusive keyword is a switch on the other.
  if (!inclusive && keyword.value.is_boolean()) return any_value;
  const Json* exclusive = keyword.sibling(is_lower ? "exclusiveMinimum" : "exclusiveMaximum");
  if (exclusive && exclusive->is_boolean() && exclusive->get<bool>()) inclusive = false;
  const Decimal bound = decimal_of(keyword, keyword.value);
  const auto beyond = is_lower ? numbers_above : numbers_below;
  return add(keyword, {.kind = Kind::Numbers, .texts = beyond(pool_, bound, inclusive)});
}

FormulaId SchemaReader::read_multiple(const Keyword& keyword) {
  const Decimal step = decimal_of(keyword, keyword.value);
  expect(keyword, !step.negative && !step.is_zero(), "above 0");
  return add(keyword, {.kind = Kind::Numbers, .texts = multiples_of(pool_, step)});
}

}  // namespace myna::grammar
