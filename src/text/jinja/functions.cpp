// The functions that every template can call: Jinja's own, and those that transformers adds.
#include <array>

#include "base/calendar.h"
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"

namespace myna::jinja {
namespace {

// Jinja's sandbox allows 100,000, which a conversation within our limits can pass.
constexpr size_t longest_range = 4'000'000;

Value function_range(Call& call) {
  const bool has_start = call.positional.size() > 1;
  const int64_t stop = call.required(has_start ? 1 : 0, "stop").integer();
  const int64_t step = call.integer(2, "step", 1);
  require(step != 0, "the step of a range cannot be zero");
  std::vector<Value> numbers;
  for (int64_t i = has_start ? call.positional[0].integer() : 0; step > 0 ? i < stop : i > stop;) {
    require(numbers.size() < longest_range, "a range is longer than {} numbers", longest_range);
    numbers.push_back(Value::of_integer(i));
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return make_list(call.budget, std::move(numbers));
}

template <Kind kind>
Value function_mapping(Call& call) {
  Value result = make_list(call.budget, {}, kind);
  add_entries(call, result.as<Container>());
  return result;
}

Value function_raise_exception(Call& call) {
  fail("{:.2000}", to_string(call.budget, call.required(0, "message")).bytes());
}

Value function_strftime_now(Call& call) {
  const Value pattern = call.required(0, "format");
  TextBuilder out(call.budget);
  out.append(format_local_time(call.subject.integer(), pattern.text().text),
             !pattern.text().literal.empty());
  return out.finish();
}

/// The subject is a list that holds the separator, and grows once it has been called.
Value next_joiner_text(Call& call) {
  if (call.subject.list().size() > 1) return call.subject.list()[0];
  call.subject.change(call.budget).items.emplace_back();
  return make_string(call.budget, "");
}

Value function_joiner(Call& call) {
  const Value* separator = call.find(0, "sep");
  const Value state = make_list(call.budget, {separator ? *separator : Value::of_text(", ")});
  return make_function(call.budget, next_joiner_text, state);
}

/// A cycler is a namespace. Its methods' subject is a list: it, the values, and the position.
Value move_cycler(Call& call, bool reset) {
  std::vector<Value>& state = call.subject.change(call.budget).items;
  const std::vector<Value>& values = state[1].list();
  const int64_t position = state[2].integer();
  const int64_t next = reset ? 0 : (position + 1) % static_cast<int64_t>(values.size());
  state[2] = Value::of_integer(next);
  state[0].change(call.budget).set(Value::of_text("current"), values[next]);
  return reset ? Value::none() : values[position];
}

Value function_cycler(Call& call) {
  require(!call.positional.empty(), "a cycler needs values");
  Budget& budget = call.budget;
  Value cycler = make_list(budget, {}, Kind::Namespace);
  const Value state =
      make_list(budget, {cycler, make_list(budget, call.positional), Value::of_integer(0)});
  const Builtin next = [](Call& inner) { return move_cycler(inner, false); };
  const Builtin reset = [](Call& inner) { return move_cycler(inner, true); };
  Container& attributes = cycler.change(budget);
  attributes.set(Value::of_text("current"), call.positional[0]);
  attributes.set(Value::of_text("next"), make_function(budget, next, state));
  attributes.set(Value::of_text("reset"), make_function(budget, reset, state));
  return cycler;
}

}  // namespace

Value global_function(Budget& budget, const Value& name, std::time_t now) {
  static constexpr auto table = std::to_array<NamedBuiltin>({
      {"cycler", function_cycler},
      {"dict", function_mapping<Kind::Dict>},
      {"joiner", function_joiner},
      {"namespace", function_mapping<Kind::Namespace>},
      {"raise_exception", function_raise_exception},
      {"range", function_range},
      {"strftime_now", function_strftime_now},
  });
  const Builtin function = find_builtin(table, name.bytes());
  return function ? make_function(budget, function, Value::of_integer(now))
                  : Value::undefined(name);
}

}  // namespace myna::jinja
