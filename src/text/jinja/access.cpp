#include "text/jinja/access.h"

#include <algorithm>
#include <charconv>

#include "text/jinja/builtins.h"
#include "text/jinja/loop.h"
#include "text/jinja/strings.h"

namespace myna::jinja {
namespace {

Builtin find_method(const Value& object, std::string_view name) {
  if (object.is(Kind::String)) return find_builtin(string_methods(), name);
  if (object.is(Kind::List)) return find_builtin(list_methods(), name);
  if (object.is(Kind::Dict)) return find_builtin(dict_methods(), name);
  return nullptr;
}

Value get_element(Budget& budget, const Value& sequence, int64_t index) {
  const auto size = static_cast<int64_t>(length(sequence));
  if (index < -size || index >= size) return {};
  if (index < 0) index += size;
  if (sequence.is_list()) return sequence.list()[index];
  const Character character =
      character_at(sequence.bytes(), character_offset(sequence.bytes(), index));
  return substring(budget, sequence.text(), character.begin, character.end);
}

}  // namespace

Value get_attribute(Budget& budget, const Value& object, const Value& name) {
  if (!object.is_defined()) object.fail_expecting("a value with attributes");
  if (object.is(Kind::Loop)) return loop_attribute(budget, object, name);
  if (const Builtin method = find_method(object, name.bytes())) {
    return make_function(budget, method, object);
  }
  if (object.is(Kind::Dict) || object.is(Kind::Namespace)) {
    if (const Value* found = object.as<Container>().find(name)) return *found;
  }
  return Value::undefined(name);
}

Value get_item(Budget& budget, const Value& object, const Value& key) {
  if (!object.is_defined()) object.fail_expecting("a value with items");
  if (object.is(Kind::Dict)) {
    if (const Value* found = object.dict().find(key)) return *found;
  }
  if (key.is(Kind::String)) return get_attribute(budget, object, key);
  const bool is_indexed = key.is_integral() && (object.is_list() || object.is(Kind::String));
  return is_indexed ? get_element(budget, object, key.integer()) : Value();
}

Value path_key(Budget& budget, std::string_view step) {
  int64_t index = 0;
  const char* end = step.data() + step.size();
  const auto parsed = std::from_chars(step.data(), end, index);
  const bool is_index = parsed.ec == std::errc() && parsed.ptr == end && step[0] != '-';
  return is_index ? Value::of_integer(index) : make_string(budget, step);
}

Value get_slice(Budget& budget, const Value& object, const SliceBounds& bounds) {
  const bool is_text = object.is(Kind::String);
  if (!is_text && !object.is_list()) object.fail_expecting("a string or a list to slice");
  const auto size = static_cast<int64_t>(length(object));
  const int64_t step =
      bounds.step.is_given() ? std::clamp(bounds.step.integer(), -size - 1, size + 1) : 1;
  require(step != 0, "the step of a slice cannot be zero");
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = size + lowest;
  const auto resolve = [&](const Value& bound, int64_t open) {
    if (!bound.is_given()) return open;
    return std::clamp(bound.integer() + (bound.integer() < 0 ? size : 0), lowest, highest);
  };
  const int64_t start = resolve(bounds.start, step > 0 ? lowest : highest);
  const int64_t stop = resolve(bounds.stop, step > 0 ? highest : lowest);
  if (is_text && step == 1) {
    return substring(budget, object.text(), character_offset(object.bytes(), start),
                     character_offset(object.bytes(), stop));
  }
  const Value source = is_text ? make_list(budget, elements(budget, object)) : object;
  std::vector<Value> chosen;
  for (int64_t i = start; step > 0 ? i < stop : i > stop; i += step) {
    chosen.push_back(source.list()[i]);
  }
  if (!is_text) return make_list(budget, std::move(chosen), object.kind());
  TextBuilder out(budget);
  for (const Value& character : chosen) out.copy(character.text());
  return out.finish();
}

std::vector<Value> elements(Budget& budget, const Value& value) {
  if (!value.is_defined()) return {};
  if (value.is_list()) return value.list();
  if (value.is(Kind::Dict)) return value.dict().keys;
  if (!value.is(Kind::String)) value.fail_expecting("something to loop over");
  std::vector<Value> characters;
  for (size_t at = 0; at < value.bytes().size();) {
    const Character character = character_at(value.bytes(), at);
    characters.push_back(substring(budget, value.text(), character.begin, character.end));
    at = character.end;
  }
  return characters;
}

std::vector<Value> entries(Budget& budget, const Value& dict) {
  const Container& container = dict.dict();
  std::vector<Value> pairs;
  pairs.reserve(container.keys.size());
  for (size_t i = 0; i < container.keys.size(); ++i) {
    pairs.push_back(make_list(budget, {container.keys[i], container.items[i]}, Kind::Tuple));
  }
  return pairs;
}

size_t length(const Value& value) {
  if (!value.is_defined()) return 0;
  if (value.is(Kind::String)) return count_characters(value.bytes());
  if (!value.is_list() && !value.is(Kind::Dict)) value.fail_expecting("a value with a length");
  return value.as<Container>().items.size();
}

}  // namespace myna::jinja
