#include "graph/expression.h"

#include <array>

namespace myna {
namespace {

constexpr auto function_names = std::to_array<std::string_view>(
    {"argument",    "constant",     "negate", "abs",  "to_float",  "to_integer", "floor",
     "sqrt",        "exp",          "log",    "sin",  "cos",       "tanh",       "erf",
     "sigmoid",     "softplus",     "silu",   "gelu", "gelu_tanh", "add",        "subtract",
     "multiply",    "floor_divide", "modulo", "min",  "max",       "less",       "less_equal",
     "equal",       "divide",       "power",  "and",  "or",        "xor",        "shift_left",
     "shift_right", "select"});
static_assert(function_names.size() == static_cast<size_t>(Function::Select) + 1);

}  // namespace

int operand_count(Function function) {
  if (function <= Function::Constant) return 0;
  if (function <= Function::GeluTanh) return 1;
  return function == Function::Select ? 3 : 2;
}

std::string_view function_name(Function function) {
  return function_names[static_cast<size_t>(function)];
}

std::optional<Function> function_named(std::string_view name) {
  for (size_t i = 0; i < function_names.size(); ++i) {
    if (function_names[i] == name) return static_cast<Function>(i);
  }
  return std::nullopt;
}

}  // namespace myna
