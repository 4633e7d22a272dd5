#include "graph/integers.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace myna {
namespace {

int64_t floor_divide(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<int64_t>(-static_cast<uint64_t>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

uint64_t integer_function(Function function, int64_t a, int64_t b, int64_t c) {
  using enum Function;
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (function) {
    case Negate: return -x;
    case Abs: return a < 0 ? -x : x;
    case Add: return x + y;
    case Subtract: return x - y;
    case Multiply: return x * y;
    case FloorDivide: return floor_divide(a, b);
    case Modulo: return b == 0 ? 0 : x - floor_divide(a, b) * y;
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case Less: return a < b;
    case LessEqual: return a <= b;
    case Equal: return a == b;
    case And: return x & y;
    case Or: return x | y;
    case Xor: return x ^ y;
    case ShiftLeft: return y < 64 ? x << y : 0;
    case ShiftRight: return y < 64 ? x >> y : 0;
    case Select: return a != 0 ? b : c;
    default: fail(ErrorKind::Internal, "{} does not take integers", function_name(function));
  }
}

}  // namespace

int64_t apply_to_integers(Function function, int64_t a, int64_t b, int64_t c) {
  return static_cast<int64_t>(integer_function(function, a, b, c));
}

int64_t truncate_to_integer(double value) {
  return std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : 0;
}

}  // namespace myna
