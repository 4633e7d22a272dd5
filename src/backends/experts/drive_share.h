// The weights of which a token reads only a little, and which can therefore stay in slower memory.
#pragma once

#include <vector>

#include "graph/program.h"

namespace myna {

/// A weight that is read in several ways counts as the last of them.
enum class WeightReading { None, ByRow, ByExpert, Whole };

std::vector<WeightReading> weight_readings(const Program& program);

/// The buffers of the threads that read the drive. They come out of the cache's memory.
inline constexpr size_t drive_buffer_bytes = size_t{16} << 20;

struct DriveShare {
  size_t expert_bytes = 0;  ///< Of the matrices of routed experts.
  size_t table_bytes = 0;   ///< Of the tables that are only looked up in.
  /// The smallest useful `PlanOptions::drive_cache_bytes`.
  size_t least_cache_bytes = 0;

  size_t bytes() const { return expert_bytes + table_bytes; }
};

DriveShare drive_share(const Program& program);

}  // namespace myna
