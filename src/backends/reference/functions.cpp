// What each element-wise function means.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "backends/reference/interpreter.h"
#include "base/error.h"
#include "graph/integers.h"

namespace myna::reference {
namespace {

double real_function(Function function, double a, double b, double c) {
  using enum Function;
  switch (function) {
    case Negate: return -a;
    case Abs: return std::abs(a);
    case Floor: return std::floor(a);
    case Sqrt: return std::sqrt(a);
    case Exp: return std::exp(a);
    case Log: return std::log(a);
    case Sin: return std::sin(a);
    case Cos: return std::cos(a);
    case Tanh: return std::tanh(a);
    case Erf: return std::erf(a);
    case Sigmoid: return 1 / (1 + std::exp(-a));
    case Softplus: return std::max(a, 0.0) + std::log1p(std::exp(-std::abs(a)));
    case Silu: return a / (1 + std::exp(-a));
    case Gelu: return a * std::erfc(-a / std::numbers::sqrt2) / 2;
    case GeluTanh:
      return a * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (a + 0.044715 * a * a * a))) / 2;
    case Add: return a + b;
    case Subtract: return a - b;
    case Multiply: return a * b;
    case FloorDivide: return std::floor(a / b);
    case Modulo: return a - std::floor(a / b) * b;
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case Less: return a < b;
    case LessEqual: return a <= b;
    case Equal: return a == b;
    case Divide: return a / b;
    case Power: return std::pow(a, b);
    case Select: return a != 0 ? b : c;
    default: fail(ErrorKind::Internal, "{} does not take floats", function_name(function));
  }
}

/// `taken` is the type of the operands.
Cell apply_function(Function function, Element taken, Cell a, Cell b, Cell c) {
  if (function == Function::ToFloat) return Cell::of(static_cast<double>(a.integer));
  if (function == Function::ToInteger) return {truncate_to_integer(a.real())};
  if (taken == Element::Integer)
    return {apply_to_integers(function, a.integer, b.integer, c.integer)};
  return Cell::of(real_function(function, a.real(), b.real(), c.real()));
}

}  // namespace

Cell evaluate(const Expression& expression, Row arguments) {
  Cell results[max_expression_length];
  size_t count = 0;
  for (const Instruction& instruction : expression) {
    const int* operands = instruction.operands;
    Cell& result = results[count++];
    if (instruction.function == Function::Argument) {
      result = arguments[operands[0]];
    } else if (instruction.function == Function::Constant) {
      result = instruction.element == Element::Float ? Cell::of(instruction.real)
                                                     : Cell{instruction.integer};
    } else {
      result = apply_function(instruction.function, expression[operands[0]].element,
                              results[operands[0]], results[operands[1]], results[operands[2]]);
    }
  }
  return results[count - 1];
}

}  // namespace myna::reference
