#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "text/jinja/formatting.h"
#include "text/jinja/printing.h"

namespace myna::jinja {
namespace {

void check_overflow(bool overflowed) { require(!overflowed, "an integer needs more than 64 bits"); }

int64_t integer_power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) check_overflow(__builtin_mul_overflow(result, base, &result));
    if (exponent > 1) check_overflow(__builtin_mul_overflow(base, base, &base));
  }
  return result;
}

int64_t integer_arithmetic(Operator operation, int64_t left, int64_t right) {
  int64_t result = 0;
  switch (operation) {
    case Operator::Add: check_overflow(__builtin_add_overflow(left, right, &result)); break;
    case Operator::Subtract: check_overflow(__builtin_sub_overflow(left, right, &result)); break;
    case Operator::Multiply: check_overflow(__builtin_mul_overflow(left, right, &result)); break;
    case Operator::Power: return integer_power(left, right);
    default: {
      const bool wants_remainder = operation == Operator::Modulo;
      if (right == -1) return wants_remainder ? 0 : integer_arithmetic(Operator::Subtract, 0, left);
      const int64_t rounded_up = left % right != 0 && (left < 0) != (right < 0) ? 1 : 0;
      return wants_remainder ? left % right + rounded_up * right : left / right - rounded_up;
    }
  }
  return result;
}

double float_arithmetic(Operator operation, double left, double right) {
  switch (operation) {
    case Operator::Add: return left + right;
    case Operator::Subtract: return left - right;
    case Operator::Multiply: return left * right;
    case Operator::Divide: return left / right;
    case Operator::Power: return std::pow(left, right);
    default: {
      double remainder = std::fmod(left, right);
      if (remainder != 0 && (remainder < 0) != (right < 0)) remainder += right;
      return operation == Operator::Modulo ? std::copysign(remainder, right)
                                           : std::round((left - remainder) / right);
    }
  }
}

Value arithmetic(Operator operation, const Value& left, const Value& right) {
  const double first = left.number();
  const double second = right.number();
  const bool divides = operation >= Operator::Divide && operation <= Operator::Modulo;
  require(!divides || second != 0, "division by zero");
  const bool stays_integral =
      operation != Operator::Divide && (operation != Operator::Power || second >= 0);
  if (left.is_integral() && right.is_integral() && stays_integral) {
    return Value::of_integer(integer_arithmetic(operation, left.integer(), right.integer()));
  }
  return Value::of_float(float_arithmetic(operation, first, second));
}

Value concatenate(Budget& budget, const Value& left, const Value& right) {
  TextBuilder out(budget);
  print(out, left);
  print(out, right);
  return out.finish();
}

Value add(Budget& budget, const Value& left, const Value& right) {
  if (left.is(Kind::String)) {
    if (!right.is(Kind::String)) right.fail_expecting("a string to add to a string");
    if (!left.is_markup() && !right.is_markup()) return concatenate(budget, left, right);
    return concatenate(budget, to_markup(budget, left), to_markup(budget, right)).with_markup(true);
  }
  if (!left.is_list()) return arithmetic(Operator::Add, left, right);
  budget.check_size(left.list().size() + right.list().size(), sizeof(Value));
  std::vector<Value> items = left.list();
  items.insert(items.end(), right.list().begin(), right.list().end());
  return make_list(budget, std::move(items), left.kind());
}

Value multiply(Budget& budget, const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) return arithmetic(Operator::Multiply, left, right);
  const Value& repeated = left.is_number() ? right : left;
  const size_t times = std::max<int64_t>((left.is_number() ? left : right).integer(), 0);
  if (repeated.is(Kind::String)) {
    TextBuilder out(budget);
    out.repeat(repeated.text(), times);
    return out.finish();
  }
  const std::vector<Value>& once = repeated.list();
  budget.check_size(times, once.size() * sizeof(Value));
  std::vector<Value> items;
  while (items.size() < times * once.size()) items.insert(items.end(), once.begin(), once.end());
  return make_list(budget, std::move(items), repeated.kind());
}

bool contains(Budget& budget, const Value& whole, const Value& part) {
  if (!whole.is_defined()) return false;
  if (whole.is(Kind::String)) return find_text(whole.bytes(), part.bytes()) != std::string::npos;
  if (whole.is(Kind::Dict)) return whole.dict().find(part) != nullptr;
  return std::any_of(whole.list().begin(), whole.list().end(),
                     [&](const Value& item) { return equal(budget, item, part); });
}

bool compare(Budget& budget, Operator operation, const Value& left, const Value& right) {
  switch (operation) {
    case Operator::Equal: return equal(budget, left, right);
    case Operator::NotEqual: return !equal(budget, left, right);
    case Operator::Less: return less(budget, left, right);
    case Operator::LessOrEqual: return less(budget, left, right) || equal(budget, left, right);
    case Operator::Greater: return less(budget, right, left);
    case Operator::GreaterOrEqual: return less(budget, right, left) || equal(budget, left, right);
    default: return contains(budget, right, left) == (operation == Operator::In);
  }
}

bool equal_containers(Budget& budget, const Container& left, const Container& right) {
  if (left.items.size() != right.items.size()) return false;
  for (size_t i = 0; i < left.items.size(); ++i) {
    const Value* other = left.keys.empty() ? &right.items[i] : right.find(left.keys[i]);
    if (other == nullptr || !equal(budget, left.items[i], *other)) return false;
  }
  return true;
}

}  // namespace

Value apply(Budget& budget, Operator operation, const Value& left, const Value& right) {
  if (operation >= Operator::Equal) return Value::of_bool(compare(budget, operation, left, right));
  if (operation == Operator::Concatenate) return concatenate(budget, left, right);
  if (operation == Operator::Add) return add(budget, left, right);
  if (operation == Operator::Multiply) return multiply(budget, left, right);
  if (operation == Operator::Modulo && left.is(Kind::String)) {
    return format_with_percent(budget, left.text(), right);
  }
  return arithmetic(operation, left, right);
}

Value negate(const Value& value) {
  return value.is_integral() ? arithmetic(Operator::Subtract, Value::of_integer(0), value)
                             : Value::of_float(-value.number());
}

Value truncate_to_integer(double number) {
  check_overflow(!(std::abs(number) < 0x1p63));
  return Value::of_integer(static_cast<int64_t>(number));
}

bool equal(Budget& budget, const Value& left, const Value& right) {
  budget.step();
  if (left.is_integral() && right.is_integral()) return left.integer() == right.integer();
  if (left.is_number() && right.is_number()) return left.number() == right.number();
  if (left.kind() != right.kind()) return false;
  if (!left.is_given() || left.payload() == right.payload()) return true;
  if (left.is(Kind::String)) return left.bytes() == right.bytes();
  return (left.is_list() || left.is(Kind::Dict)) &&
         equal_containers(budget, left.as<Container>(), right.as<Container>());
}

bool less(Budget& budget, const Value& left, const Value& right) {
  budget.step();
  if (left.is_integral() && right.is_integral()) return left.integer() < right.integer();
  // The order of UTF-8 bytes is that of the code points.
  if (left.is(Kind::String)) return left.bytes() < right.bytes();
  if (!left.is_list()) return left.number() < right.number();
  const std::vector<Value>& first = left.list();
  const std::vector<Value>& second = right.list();
  for (size_t i = 0; i < first.size() && i < second.size(); ++i) {
    if (!equal(budget, first[i], second[i])) return less(budget, first[i], second[i]);
  }
  return first.size() < second.size();
}

std::vector<size_t> sorted_order(Budget& budget, const std::vector<Value>& keys, bool descending) {
  std::vector<size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t left, size_t right) {
    return descending ? less(budget, keys[right], keys[left])
                      : less(budget, keys[left], keys[right]);
  });
  return order;
}

}  // namespace myna::jinja
