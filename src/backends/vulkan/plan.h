#pragma once

#include "backends/device.h"
#include "backends/vulkan/pipelines.h"

namespace myna::vulkan {

/// What a device shares with its plans, which may outlive it.
struct Gpu {
  explicit Gpu(int index) : context(index), pipelines(context) {}

  Context context;
  Pipelines pipelines;
};

std::unique_ptr<Plan> make_plan(std::shared_ptr<Gpu> gpu, const Program& program,
                                const PlanOptions& options);

}  // namespace myna::vulkan
