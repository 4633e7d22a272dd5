// Chooses how much a plan holds, from the options and the memory that is free.
#pragma once

#include "backends/device.h"
#include "engine/engine_options.h"
#include "model/model.h"

namespace myna {

struct PlanSize {
  PlanOptions plan;
  int snapshots = 0;         ///< What is left of `EngineOptions::max_snapshots`.
  size_t state_bytes = 0;    ///< Once every page and slot is in use.
  size_t working_bytes = 0;  ///< An estimate of all else but the weights.
};

/// True for a model that must read a whole prompt in one step.
bool reads_at_once(const Model& model);

/// `free_bytes` is that of the device before the weights are loaded. A context that the options
/// name is obeyed even if it seems not to fit.
PlanSize size_plan(const Model& model, const EngineOptions& options, size_t free_bytes);

}  // namespace myna
