// Cuts a step into batches that can follow each other through a pipeline.
#pragma once

#include <vector>

#include "backends/device.h"

namespace myna {

/// Each ends where it has the most tokens or the most outputs that `limits` allows. They point to
/// the batch's pages and embeddings, and have no draws. A batch with spans stays whole.
std::vector<Batch> cut_into_micro_batches(const Batch& batch, const PlanOptions& limits);

}  // namespace myna
