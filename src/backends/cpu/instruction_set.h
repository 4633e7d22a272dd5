// Chooses among the compiled kernels by what the processor can do.
#pragma once

#include <string_view>
#include <vector>

#include "backends/cpu/kernels.h"

namespace myna::cpu {

/// Those that this processor runs, the fastest first.
std::vector<std::string_view> instruction_sets();

/// An empty name means the fastest.
Kernels load_kernels(std::string_view instruction_set);

}  // namespace myna::cpu
