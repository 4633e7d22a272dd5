// How much 8-bit arithmetic a prompt needs.
#pragma once

#include "graph/program.h"

namespace myna {

/// The multiplications and additions with quantized weights for a token whose logits are not
/// wanted.
double byte_operations_per_token(const Program& program);

}  // namespace myna
