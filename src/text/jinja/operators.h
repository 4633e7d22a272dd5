// Arithmetic and comparison, with Python's rules. Integers have 64 bits, and overflow is an error.
#pragma once

#include <vector>

#include "text/jinja/value.h"

namespace myna::jinja {

enum class Operator : uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,
  FloorDivide,
  Modulo,
  Power,
  Concatenate,
  // Each from here on gives a boolean.
  Equal,
  NotEqual,
  Less,
  LessOrEqual,
  Greater,
  GreaterOrEqual,
  In,
  NotIn,
};

Value apply(Budget& budget, Operator operation, const Value& left, const Value& right);
Value negate(const Value& value);
Value truncate_to_integer(double number);

bool equal(Budget& budget, const Value& left, const Value& right);
bool less(Budget& budget, const Value& left, const Value& right);

/// The positions of the keys once sorted; equal ones keep their order.
std::vector<size_t> sorted_order(Budget& budget, const std::vector<Value>& keys,
                                 bool descending = false);

}  // namespace myna::jinja
