// Decides where each part of a model runs and how much context it gets, without reading a weight.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/placement/layout.h"
#include "engine/plan_sizing.h"

namespace myna {

/// What one device holds.
struct DevicePart {
  Device* device = nullptr;
  size_t weight_bytes = 0;  ///< Resident, with the cache.
  size_t state_bytes = 0;   ///< When full.
  size_t working_bytes = 0;
  /// Of the weights that it has no room for: experts from the CPU on a GPU, from the drive on a
  /// CPU.
  size_t cache_bytes = 0;
  size_t uncached_bytes = 0;   ///< All the weights that the cache stands for.
  size_t bytes_per_token = 0;  ///< Of the weights that it reads.

  size_t total_bytes() const { return weight_bytes + state_bytes + working_bytes; }
};

struct Fit {
  PlanSize size;  ///< Of a whole step, and summed over the devices.
  PlanOptions micro_batch;
  int stages = 1;                 ///< The devices that can work on different batches at once.
  std::vector<DevicePart> parts;  ///< A part that holds nothing has no bytes.
  Layout layout;
  /// Absent where all is on one device. Its entry points select their outputs early.
  std::optional<SplitProgram> split;
  bool packs_experts_ahead = false;             ///< For a GPU's cache of them.
  std::vector<std::shared_ptr<Device>> opened;  ///< Devices beyond those that were given.
};

/// Weights leave a GPU only if a context of `least_default_context`, or the one asked for, would
/// not fit beside them: routed experts first, and then whole layers from the first on.
Fit fit_model(const Model& model, Device& device, const EngineOptions& options);

}  // namespace myna
