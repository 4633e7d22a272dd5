#include "text/jinja/loop.h"

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"

namespace myna::jinja {
namespace {

Value loop_cycle(Call& call) {
  require(!call.positional.empty(), "loop.cycle needs values");
  return call.positional[call.subject.as<Loop>().index % call.positional.size()];
}

Value loop_changed(Call& call) {
  call.subject.change(call.budget);
  Value& last_seen = call.subject.as<Loop>().last_seen();
  const Value seen = make_list(call.budget, call.positional);
  const bool differs = !equal(call.budget, seen, last_seen);
  last_seen = seen;
  return Value::of_bool(differs);
}

}  // namespace

Loop::Loop(Budget& budget, const Value& iterable, Condition accepts)
    : accepts_(std::move(accepts)) {
  const Value source =
      iterable.is_list() ? iterable : make_list(budget, elements(budget, iterable));
  items = {source, accepts_ ? make_list(budget, {}) : source, Value()};
  charge_items(budget);
}

bool Loop::reaches(Budget& budget, size_t position) {
  auto& accepted = items[Accepted].as<Container>();
  const std::vector<Value>& source = items[Source].list();
  while (accepts_ && position >= accepted.items.size() && examined_ < source.size()) {
    const Value candidate = source[examined_++];
    if (!accepts_(candidate)) continue;
    items[Accepted].change(budget).items.push_back(candidate);
    accepted.charge_items(budget);
  }
  return position < accepted.items.size();
}

int64_t Loop::count(Budget& budget) {
  reaches(budget, SIZE_MAX);
  return static_cast<int64_t>(items[Accepted].list().size());
}

Value loop_attribute(Budget& budget, const Value& loop, const Value& name) {
  auto& state = loop.as<Loop>();
  const std::string_view key = name.bytes();
  const auto index = static_cast<int64_t>(state.index);
  if (key == "index0") return Value::of_integer(index);
  if (key == "index") return Value::of_integer(index + 1);
  if (key == "first") return Value::of_bool(index == 0);
  if (key == "last") return Value::of_bool(!state.reaches(budget, index + 1));
  if (key == "previtem" && index > 0 && state.reaches(budget, index - 1)) {
    return state.item(index - 1);
  }
  if (key == "nextitem" && state.reaches(budget, index + 1)) return state.item(index + 1);
  if (key == "depth0") return Value::of_integer(state.depth);
  if (key == "depth") return Value::of_integer(state.depth + 1);
  if (key == "cycle") return make_function(budget, loop_cycle, loop);
  if (key == "changed") return make_function(budget, loop_changed, loop);
  if (key == "length") return Value::of_integer(state.count(budget));
  if (key == "revindex") return Value::of_integer(state.count(budget) - index);
  if (key == "revindex0") return Value::of_integer(state.count(budget) - index - 1);
  return Value::undefined(name);
}

}  // namespace myna::jinja
