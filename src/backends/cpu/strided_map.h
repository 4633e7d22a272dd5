// Runs an expression over one row whose arguments have any strides.
#pragma once

#include "backends/cpu/stage.h"

namespace myna::cpu {

struct StridedArgument {
  Operand operand;
  size_t element_bytes;
  Shape strides;  ///< For each axis of the result.
};

RowStep make_strided_map(const Kernels& kernels, Expression expression, const Node& result,
                         Operand out, std::vector<StridedArgument> arguments);

}  // namespace myna::cpu
