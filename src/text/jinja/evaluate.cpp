// Expressions, and calls of filters, functions and macros.
#include <algorithm>

#include "text/jinja/access.h"
#include "text/jinja/interpreter.h"

namespace myna::jinja {

Value Interpreter::evaluate(const Expression& expression) {
  using Type = Expression::Type;
  line_ = expression.line;
  budget_.step();
  const auto& operands = expression.operands;
  switch (expression.type) {
    case Type::Constant: return expression.value;
    case Type::Name: return look_up(expression.value);
    case Type::List: return make_list(budget_, evaluate_operands(expression));
    case Type::Tuple: return make_list(budget_, evaluate_operands(expression), Kind::Tuple);
    case Type::Dict: return evaluate_dict(expression);
    case Type::Call:
    case Type::Filter: return evaluate_call(expression);
    case Type::Comparison: return evaluate_comparison(expression);
    case Type::Conditional: return evaluate(*operands[evaluate(*operands[0]).is_true() ? 1 : 2]);
    case Type::Capture: return capture(expression.body);
    case Type::Macro: return make_closure(expression);
    default: return evaluate_operation(expression);
  }
}

std::vector<Value> Interpreter::evaluate_operands(const Expression& expression) {
  std::vector<Value> values;
  values.reserve(expression.operands.size());
  for (const Expression* operand : expression.operands) values.push_back(evaluate(*operand));
  return values;
}

Value Interpreter::evaluate_operation(const Expression& expression) {
  using Type = Expression::Type;
  const auto operand = [&](size_t position) {
    Value value = evaluate(*expression.operands[position]);
    line_ = expression.line;
    return value;
  };
  const Value first = operand(0);
  switch (expression.type) {
    case Type::Attribute: return get_attribute(budget_, first, expression.value);
    case Type::Item: return get_item(budget_, first, operand(1));
    case Type::Slice: return get_slice(budget_, first, {operand(1), operand(2), operand(3)});
    case Type::Not: return Value::of_bool(!first.is_true());
    case Type::Negate: return negate(first);
    case Type::And: return first.is_true() ? operand(1) : first;
    case Type::Or: return first.is_true() ? first : operand(1);
    default: return apply(budget_, expression.operators[0], first, operand(1));
  }
}

Value Interpreter::evaluate_dict(const Expression& expression) {
  const std::vector<Value> parts = evaluate_operands(expression);
  Value dict = make_list(budget_, {}, Kind::Dict);
  auto& container = dict.as<Container>();
  for (size_t i = 0; i < parts.size(); i += 2) {
    budget_.step();
    container.set(parts[i], parts[i + 1]);
  }
  container.charge_items(budget_);
  return dict;
}

Value Interpreter::evaluate_comparison(const Expression& expression) {
  Value left = evaluate(*expression.operands[0]);
  for (size_t i = 0; i < expression.operators.size(); ++i) {
    Value right = evaluate(*expression.operands[i + 1]);
    if (!apply(budget_, expression.operators[i], left, right).is_true()) {
      return Value::of_bool(false);
    }
    left = std::move(right);
  }
  return Value::of_bool(true);
}

Value Interpreter::make_closure(const Expression& macro) {
  auto closure = std::make_shared<Closure>();
  closure->macro = &macro;
  closure->scope = innermost_scope();
  closure->charge_items(budget_);
  return {Kind::Macro, std::move(closure)};
}

Value Interpreter::evaluate_call(const Expression& expression) {
  const Value first = evaluate(*expression.operands[0]);
  Call call{.budget = budget_, .subject = first};
  for (const Argument& argument : expression.arguments) add_argument(call, argument);
  line_ = expression.line;
  if (expression.type == Expression::Type::Filter) {
    // Not a parse error, since the branch that holds it may never run.
    if (!expression.builtin) fail("unknown filter or test '{:.40}'", expression.value.bytes());
    return expression.builtin(call);
  }
  if (first.is(Kind::Function)) {
    call.subject = first.as<Function>().items[0];
    return first.as<Function>().builtin(call);
  }
  if (!first.is(Kind::Macro) && !first.is(Kind::Loop)) first.fail_expecting("something to call");
  if (++call_depth_ > max_call_depth_) {
    throw LimitError(fmt::format("macros call deeper than the limit of {}", max_call_depth_));
  }
  Value result = first.is(Kind::Macro) ? call_macro(first.as<Closure>(), call)
                                       : call_loop(first.as<Loop>(), call);
  --call_depth_;
  return result;
}

void Interpreter::add_argument(Call& call, const Argument& argument) {
  Value value = evaluate(*argument.value);
  switch (argument.form) {
    case Argument::Form::Positional: call.positional.push_back(std::move(value)); break;
    case Argument::Form::Named: call.named.push_back({argument.name, std::move(value)}); break;
    case Argument::Form::Spread:
      for (Value& item : elements(budget_, value)) call.positional.push_back(std::move(item));
      break;
    case Argument::Form::SpreadNamed:
      for (const Value& entry : entries(budget_, value)) {
        call.named.push_back({entry.list()[0], entry.list()[1]});
      }
      break;
  }
  budget_.check_size(call.positional.size() + 2 * call.named.size(), sizeof(Value));
}

Value Interpreter::take_argument(const Argument& parameter, size_t& position, Call& call) {
  if (parameter.form == Argument::Form::Spread) {
    std::vector<Value> rest;
    while (position < call.positional.size()) rest.push_back(call.positional[position++]);
    return make_list(budget_, std::move(rest), Kind::Tuple);
  }
  if (parameter.form == Argument::Form::SpreadNamed) {
    Call rest{.budget = budget_};
    rest.named.swap(call.named);
    Value dict = make_list(budget_, {}, Kind::Dict);
    add_entries(rest, dict.as<Container>());
    return dict;
  }
  if (parameter.form == Argument::Form::Positional && position < call.positional.size()) {
    return call.positional[position++];
  }
  const auto given = std::find_if(call.named.begin(), call.named.end(), [&](const auto& named) {
    return named.name.bytes() == parameter.name.bytes();
  });
  if (given == call.named.end()) {
    return parameter.value ? evaluate(*parameter.value) : Value::undefined(parameter.name);
  }
  Value value = given->value;
  call.named.erase(given);
  return value;
}

Value Interpreter::call_macro(const Closure& closure, Call& call) {
  const Expression& macro = *closure.macro;
  const ScopeGuard scope(*this, closure.scope);
  size_t used = 0;
  for (const Argument& parameter : macro.arguments) {
    budget_.step();
    define(parameter.name.bytes(), take_argument(parameter, used, call));
  }
  require(used == call.positional.size(), "the macro '{:.40}' takes at most {} arguments",
          macro.value.bytes(), used);
  if (!call.named.empty()) {
    fail("the macro '{:.40}' takes no argument '{:.40}'", macro.value.bytes(),
         call.named[0].name.bytes());
  }
  return capture(macro.body);
}

Value Interpreter::call_loop(const Loop& loop, const Call& call) {
  require(loop.statement->recursive, "only a loop that is marked 'recursive' can be called");
  const ScopeGuard scope(*this, loop.scope);
  TextBuilder out(budget_);
  run_loop(*loop.statement, call.required(0, "iterable"), loop.depth + 1, out);
  return out.finish();
}

}  // namespace myna::jinja
