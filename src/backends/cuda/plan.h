// Compiles a program for a card.
#pragma once

#include "backends/cuda/kernels/launch.h"
#include "backends/device.h"

namespace myna::cuda {

std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options, int device_index,
                              const Hardware& hardware);

}  // namespace myna::cuda
