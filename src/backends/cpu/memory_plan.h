// Gives each buffer of a schedule its place. Buffers that are never live together share memory.
#pragma once

#include <span>

#include "backends/cpu/schedule.h"
#include "backends/device.h"

namespace myna::cpu {

struct Placement {
  /// A buffer that is used only within a chain holds one row, in memory of the thread's own.
  bool local = false;
  size_t offset = 0;
  size_t row_bytes = 0;  ///< From one row to the next; 0 if it has only one.
};

struct MemoryPlan {
  std::vector<Placement> places;  ///< By `Buffer::index`. Weights have none.
  size_t shared_bytes = 0;
  size_t local_bytes = 0;
};

size_t element_bytes(const Node& node);

MemoryPlan plan_memory(const Graph& graph, std::span<const StageOutline> stages,
                       const PlanOptions& options);

}  // namespace myna::cpu
