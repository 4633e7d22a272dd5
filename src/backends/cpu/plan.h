// A program compiled for the CPU: packed weights, and a list of stages for each entry point.
#pragma once

#include "backends/cpu/machine.h"
#include "backends/device.h"

namespace myna::cpu {

struct CompileOptions {
  Kernels kernels;
  int threads;
  size_t weight_budget;  ///< The memory that packed weights may take.
};

std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options,
                              const CompileOptions& target);

}  // namespace myna::cpu
