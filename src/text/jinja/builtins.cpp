#include "text/jinja/builtins.h"

#include "text/jinja/access.h"

namespace myna::jinja {

const Value* Call::find(size_t position, std::string_view name) const {
  if (position < positional.size()) return &positional[position];
  for (const Named& argument : named) {
    if (argument.name.bytes() == name) return &argument.value;
  }
  return nullptr;
}

Value Call::required(size_t position, std::string_view name) const {
  const Value* found = find(position, name);
  if (found == nullptr) fail("the argument '{:.100}' is missing", name);
  return *found;
}

Value Call::optional(size_t position, std::string_view name) const {
  const Value* found = find(position, name);
  return found == nullptr ? Value() : *found;
}

int64_t Call::integer(size_t position, std::string_view name, int64_t fallback) const {
  const Value value = optional(position, name);
  return value.is_given() ? value.integer() : fallback;
}

bool Call::flag(size_t position, std::string_view name) const {
  return optional(position, name).is_true();
}

Builtin find_builtin(BuiltinTable table, std::string_view name) {
  for (const NamedBuiltin& entry : table) {
    if (entry.name == name) return entry.function;
  }
  return nullptr;
}

Builtin find_filter(std::string_view name) {
  const Builtin filter = find_builtin(scalar_filters(), name);
  return filter != nullptr ? filter : find_builtin(sequence_filters(), name);
}

Value make_function(Budget& budget, Builtin builtin, Value subject) {
  auto function = std::make_shared<Function>();
  function->builtin = builtin;
  function->items.push_back(std::move(subject));
  function->charge_items(budget);
  return {Kind::Function, std::move(function)};
}

void add_entries(Call& call, Container& dict) {
  for (const Value& source : call.positional) {
    for (const Value& pair :
         source.is(Kind::Dict) ? entries(call.budget, source) : elements(call.budget, source)) {
      call.budget.step();
      require(pair.list().size() == 2, "an entry of a dict needs a key and a value");
      dict.set(pair.list()[0], pair.list()[1]);
    }
  }
  for (const Call::Named& argument : call.named) dict.set(argument.name, argument.value);
  dict.charge_items(call.budget);
}

}  // namespace myna::jinja
