#include "backends/cpu/strided_map.h"

#include <algorithm>

namespace myna::cpu {
namespace {

/// Joins neighbouring axes that every argument walks as one, and leaves at least two.
void merge_axes(Shape& shape, std::vector<StridedArgument>& arguments) {
  for (size_t axis = shape.size(); axis-- > 1;) {
    const auto runs_on = [&](const StridedArgument& argument) {
      return argument.strides[axis - 1] == argument.strides[axis] * shape[axis];
    };
    const bool single = shape[axis] == 1;
    if (!single && shape[axis - 1] != 1 &&
        !std::all_of(arguments.begin(), arguments.end(), runs_on))
      continue;
    shape[axis - 1] *= shape[axis];
    shape.erase(shape.begin() + axis);
    for (StridedArgument& argument : arguments)
      argument.strides.erase(argument.strides.begin() + axis - (single ? 0 : 1));
  }
  while (shape.size() < 2) {
    shape.insert(shape.begin(), 1);
    for (StridedArgument& argument : arguments)
      argument.strides.insert(argument.strides.begin(), 0);
  }
}

}  // namespace

RowStep make_strided_map(const Kernels& kernels, Expression expression, const Node& result,
                         Operand out, std::vector<StridedArgument> arguments) {
  Shape shape = result.shape;
  merge_axes(shape, arguments);
  const int64_t rows = shape.end()[-2];
  const int64_t columns = shape.back();
  const int64_t planes = result.width() / (rows * columns);
  const size_t plane_bytes = rows * columns * element_bytes(result);
  return {[=, map = kernels.map, expression = std::move(expression),
           arguments = std::move(arguments)](int row, int thread) {
    MapOperand operands[max_expression_arguments];
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (size_t i = 0; i < arguments.size(); ++i) {
        const StridedArgument& argument = arguments[i];
        int64_t offset = 0;
        int64_t index = plane;
        for (size_t axis = shape.size() - 2; axis-- > 0; index /= shape[axis]) {
          offset += index % shape[axis] * argument.strides[axis];
        }
        operands[i] = {argument.operand.row<std::byte>(row, thread) +
                           offset * static_cast<int64_t>(argument.element_bytes),
                       argument.strides.end()[-2], argument.strides.back()};
      }
      map({expression.data(), static_cast<int>(expression.size()), operands,
           out.row<std::byte>(row, thread) + plane * plane_bytes, columns, rows, columns});
    }
  }};
}

}  // namespace myna::cpu
