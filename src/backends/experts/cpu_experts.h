// Runs a model whose routed experts do not fit a GPU. All else is on the GPU, with a cache of the
// most used experts. The CPU computes the others, but for those of a prompt that are worth sending.
#pragma once

#include "backends/device.h"

namespace myna {

struct CpuExpertsOptions {
  size_t gpu_cache_bytes = 0;  ///< The GPU's memory for experts.
  /// Keeps a second copy of the experts in pinned memory, in the GPU's layout. Without it, each is
  /// converted as it is sent, so few are.
  bool packs_ahead = false;
  int threads = 1;  ///< That convert experts.
};

/// What such a plan takes beside its cache, its state and its working values.
struct CpuExpertsMemory {
  size_t gpu_weight_bytes = 0;
  size_t cpu_weight_bytes = 0;
  size_t expert_bytes_on_gpu = 0;    ///< Of all of them, which is also what `packs_ahead` takes.
  size_t least_gpu_cache_bytes = 0;  ///< Below this the cache is of no use.
};

CpuExpertsMemory cpu_experts_memory(const Program& program, const Device& gpu);

/// `options.drive_cache_bytes` applies to the CPU. The plan's state is all on the GPU, in the
/// layout that it has there.
std::unique_ptr<Plan> compile_with_cpu_experts(const Program& program, const PlanOptions& options,
                                               Device& gpu, Device& cpu,
                                               const CpuExpertsOptions& experts);

}  // namespace myna
