// Element-wise arithmetic, as a short program without branches.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace myna {

/// Values are 32-bit floats or 64-bit integers. Integer arithmetic wraps.
enum class Element { Float, Integer };

enum class Function : uint8_t {
  // Leaves.
  Argument,
  Constant,
  // One operand of either type. ToInteger truncates, and gives 0 outside the range.
  Negate,
  Abs,
  ToFloat,
  ToInteger,
  // One float.
  Floor,
  Sqrt,
  Exp,
  Log,
  Sin,
  Cos,
  Tanh,
  Erf,
  Sigmoid,
  Softplus,
  Silu,
  Gelu,
  GeluTanh,
  // Two operands of one type. Comparisons give 0 or 1 of that type. FloorDivide and Modulo round
  // down as Lua's do; an integer divisor of 0 gives 0.
  Add,
  Subtract,
  Multiply,
  FloorDivide,
  Modulo,
  Min,
  Max,
  Less,
  LessEqual,
  Equal,
  // Two floats.
  Divide,
  Power,
  // Two integers. Shifts are logical, and give 0 for a count outside 0..63.
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  // Three operands of one type: the second where the first is not 0, else the third.
  Select,
};

struct Instruction {
  Function function;
  Element element;  ///< Of the result.
  /// Earlier instructions. For Argument, the first is the argument's number.
  int operands[3] = {0, 0, 0};
  float real = 0;       ///< A Float constant.
  int64_t integer = 0;  ///< An Integer constant.

  bool operator==(const Instruction&) const = default;
};

/// The last instruction gives the result.
using Expression = std::vector<Instruction>;

/// Fusion keeps expressions within these, so that a back end can hold them in fixed arrays.
inline constexpr int max_expression_length = 32;
inline constexpr int max_expression_arguments = 8;

int operand_count(Function function);
/// In snake case, as "gelu_tanh".
std::string_view function_name(Function function);
std::optional<Function> function_named(std::string_view name);

}  // namespace myna
