// Chooses how much a plan holds, from the options and the memory of its devices.
#pragma once

#include <span>

#include "backends/device.h"
#include "engine/engine_options.h"
#include "model/model.h"

namespace myna {

/// Where memory is short, weights move elsewhere before the context falls below this.
inline constexpr int least_default_context = 4096;
/// Under a limit, where they cannot move.
inline constexpr int least_limited_context = 128;

/// One device's part of a model, and the memory that it has for that.
struct MemoryShare {
  const Program* program = nullptr;
  bool on_host = true;
  size_t capacity = 0;
  bool is_limit = false;  ///< The capacity is the user's, and not just what is free.
  size_t weight_bytes = 0;
  size_t working_bytes = 0;  ///< All but the weights and the state.
};

struct PlanSize {
  PlanOptions plan;
  int snapshots = 0;         ///< What is left of `EngineOptions::max_snapshots`.
  size_t state_bytes = 0;    ///< Once every page and slot is in use.
  size_t working_bytes = 0;  ///< An estimate of all else but the weights.
};

/// True for a model that must read a whole prompt in one step.
bool reads_at_once(const Model& model);

/// Checks the options, and gives the limits of a batch, without any state.
PlanOptions size_batches(const Model& model, const EngineOptions& options);

/// With every page and slot in use.
size_t state_bytes(const Program& program, const PlanOptions& plan);

/// The state for the context that the options name, or else for `tokens` or the model's own if that
/// is shorter. It has no room for snapshots of slots.
size_t least_state_bytes(const Model& model, const Program& part, const EngineOptions& options,
                         const PlanOptions& step, int tokens);

/// Adds to `step` the state that all the shares have room for. A context that the options name is
/// obeyed even if it seems not to fit free memory.
PlanSize size_state(const Model& model, const EngineOptions& options, const PlanOptions& step,
                    std::span<const MemoryShare> shares);

/// A share that has its working bytes, but not yet a driver's or the process's.
MemoryShare share_of(const Program& part, const Device& device, const EngineOptions& options,
                     const PlanOptions& batch, size_t free_bytes);

}  // namespace myna
