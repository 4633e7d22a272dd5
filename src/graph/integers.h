// Integer arithmetic as expressions define it. It is exact, so the host's back ends share it.
#pragma once

#include "graph/expression.h"

namespace myna {

/// Operands that the function does not take are ignored.
int64_t apply_to_integers(Function function, int64_t a, int64_t b, int64_t c);
int64_t truncate_to_integer(double value);

}  // namespace myna
