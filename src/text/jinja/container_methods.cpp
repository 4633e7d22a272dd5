// The methods of Python's list and dict. Transformers refuses those that change their subject;
// templates written for other engines use them.
#include <algorithm>
#include <array>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"

namespace myna::jinja {
namespace {

auto equal_to_argument(Call& call) {
  return [&call, wanted = call.required(0, "value")](const Value& item) {
    return equal(call.budget, item, wanted);
  };
}

Value list_count(Call& call) {
  const std::vector<Value>& items = call.subject.list();
  return Value::of_integer(std::count_if(items.begin(), items.end(), equal_to_argument(call)));
}

Value list_index(Call& call) {
  const std::vector<Value>& items = call.subject.list();
  const auto found = std::find_if(items.begin(), items.end(), equal_to_argument(call));
  require(found != items.end(), "the list does not hold that value");
  return Value::of_integer(found - items.begin());
}

Value insert_items(Call& call, int64_t index, const std::vector<Value>& added) {
  Container& list = call.subject.change(call.budget);
  const auto size = static_cast<int64_t>(list.items.size());
  index = std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  list.items.insert(list.items.begin() + index, added.begin(), added.end());
  list.charge_items(call.budget);
  return Value::none();
}

Value list_append(Call& call) { return insert_items(call, INT64_MAX, {call.required(0, "value")}); }

Value list_extend(Call& call) {
  return insert_items(call, INT64_MAX, elements(call.budget, call.required(0, "iterable")));
}

Value list_insert(Call& call) {
  return insert_items(call, call.required(0, "index").integer(), {call.required(1, "value")});
}

Value list_pop(Call& call) {
  std::vector<Value>& items = call.subject.change(call.budget).items;
  const auto size = static_cast<int64_t>(items.size());
  const int64_t index = call.integer(0, "index", -1);
  require(index >= -size && index < size, "cannot pop item {} of a list of {}", index, size);
  const auto place = (index < 0 ? items.end() : items.begin()) + index;
  Value item = *place;
  items.erase(place);
  return item;
}

Value dict_get(Call& call) {
  const Value* found = call.subject.dict().find(call.required(0, "key"));
  if (found == nullptr) found = call.find(1, "default");
  return found != nullptr ? *found : Value::none();
}

Value dict_copy(Call& call) {
  Value copy = make_list(call.budget, {}, Kind::Dict);
  call.positional = {call.subject};
  add_entries(call, copy.as<Container>());
  return copy;
}

Value dict_update(Call& call) {
  add_entries(call, call.subject.change(call.budget));
  return Value::none();
}

Value dict_pop(Call& call) {
  Value value = dict_get(call);
  call.subject.change(call.budget).erase(call.required(0, "key"));
  return value;
}

Value dict_setdefault(Call& call) {
  Value value = dict_get(call);
  Container& dict = call.subject.change(call.budget);
  dict.set(call.required(0, "key"), value);
  dict.charge_items(call.budget);
  return value;
}

}  // namespace

BuiltinTable list_methods() {
  static constexpr auto table = std::to_array<NamedBuiltin>({
      {"append", list_append},
      {"copy", [](Call& call) { return make_list(call.budget, call.subject.list()); }},
      {"count", list_count},
      {"extend", list_extend},
      {"index", list_index},
      {"insert", list_insert},
      {"pop", list_pop},
  });
  return table;
}

BuiltinTable dict_methods() {
  static constexpr auto table = std::to_array<NamedBuiltin>({
      {"copy", dict_copy},
      {"get", dict_get},
      {"items",
       [](Call& call) { return make_list(call.budget, entries(call.budget, call.subject)); }},
      {"keys", [](Call& call) { return make_list(call.budget, call.subject.dict().keys); }},
      {"pop", dict_pop},
      {"setdefault", dict_setdefault},
      {"update", dict_update},
      {"values", [](Call& call) { return make_list(call.budget, call.subject.dict().items); }},
  });
  return table;
}

}  // namespace myna::jinja
