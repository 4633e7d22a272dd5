// Jinja's tests, as in `x is string`.
#include <array>

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace myna::jinja {
namespace {

template <Kind... kinds>
Value is_of_kind(Call& call) {
  return Value::of_bool((call.subject.is(kinds) || ...));
}

template <bool expected>
Value is_boolean(Call& call) {
  return Value::of_bool(call.subject.is(Kind::Boolean) && call.subject.is_true() == expected);
}

template <Operator operation>
Value is_related(Call& call) {
  return apply(call.budget, operation, call.subject, call.required(0, "other"));
}

Value leaves_remainder(Call& call, const Value& divisor, int64_t remainder) {
  return apply(call.budget, Operator::Equal, Value::of_integer(remainder),
               apply(call.budget, Operator::Modulo, call.subject, divisor));
}

Value is_same_as(Call& call) {
  const Value other = call.required(0, "other");
  return Value::of_bool(call.subject.kind() == other.kind() && other.is_defined() &&
                        (other.kind() >= Kind::List ? call.subject.payload() == other.payload()
                                                    : equal(call.budget, call.subject, other)));
}

Value has_case(Call& call, std::string_view method) {
  call.subject = to_string(call.budget, call.subject);
  return find_builtin(string_methods(), method)(call);
}

}  // namespace

BuiltinTable predicates() {
  // To Python, an undefined value is an empty sequence that can be called.
  static constexpr auto table = std::to_array<NamedBuiltin>({
      {"defined", [](Call& call) { return Value::of_bool(call.subject.is_defined()); }},
      {"undefined", is_of_kind<Kind::Undefined>},
      {"none", is_of_kind<Kind::None>},
      {"boolean", is_of_kind<Kind::Boolean>},
      {"true", is_boolean<true>},
      {"false", is_boolean<false>},
      {"integer", is_of_kind<Kind::Integer>},
      {"float", is_of_kind<Kind::Float>},
      {"number", is_of_kind<Kind::Boolean, Kind::Integer, Kind::Float>},
      {"string", is_of_kind<Kind::String>},
      {"mapping", is_of_kind<Kind::Dict>},
      {"sequence", is_of_kind<Kind::Undefined, Kind::String, Kind::List, Kind::Tuple, Kind::Dict>},
      {"iterable", is_of_kind<Kind::Undefined, Kind::String, Kind::List, Kind::Tuple, Kind::Dict,
                              Kind::Generator, Kind::Loop>},
      {"callable", is_of_kind<Kind::Undefined, Kind::Macro, Kind::Function, Kind::Loop>},
      {"escaped", [](Call& call) { return Value::of_bool(call.subject.is_markup()); }},
      {"lower", [](Call& call) { return has_case(call, "islower"); }},
      {"upper", [](Call& call) { return has_case(call, "isupper"); }},
      {"even", [](Call& call) { return leaves_remainder(call, Value::of_integer(2), 0); }},
      {"odd", [](Call& call) { return leaves_remainder(call, Value::of_integer(2), 1); }},
      {"divisibleby",
       [](Call& call) { return leaves_remainder(call, call.required(0, "num"), 0); }},
      {"filter", [](Call& call) { return Value::of_bool(find_filter(call.subject.bytes())); }},
      {"test",
       [](Call& call) { return Value::of_bool(find_builtin(predicates(), call.subject.bytes())); }},
      {"sameas", is_same_as},
      {"in", is_related<Operator::In>},
      {"==", is_related<Operator::Equal>},
      {"eq", is_related<Operator::Equal>},
      {"equalto", is_related<Operator::Equal>},
      {"!=", is_related<Operator::NotEqual>},
      {"ne", is_related<Operator::NotEqual>},
      {"<", is_related<Operator::Less>},
      {"lt", is_related<Operator::Less>},
      {"lessthan", is_related<Operator::Less>},
      {"<=", is_related<Operator::LessOrEqual>},
      {"le", is_related<Operator::LessOrEqual>},
      {">", is_related<Operator::Greater>},
      {"gt", is_related<Operator::Greater>},
      {"greaterthan", is_related<Operator::Greater>},
      {">=", is_related<Operator::GreaterOrEqual>},
      {"ge", is_related<Operator::GreaterOrEqual>},
  });
  return table;
}

}  // namespace myna::jinja
