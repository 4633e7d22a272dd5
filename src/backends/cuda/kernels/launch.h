// A kernel launch as data, so that a step can be laid out once and then issued, captured or timed.
// Every kernel takes one struct; its header declares that struct and a `launch_of` for it.
#pragma once

#include <vector_types.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#ifdef __CUDACC__
#define MYNA_ANYWHERE __host__ __device__ __forceinline__
#else
#define MYNA_ANYWHERE inline
#endif

namespace myna::cuda {

int tuning(const char* name, int fallback);

struct Hardware {
  int multiprocessors = 0;
  int shared_bytes = 0;            ///< The most that one block may have.
  bool overlaps_launches = false;  ///< Programmatic dependent launch.
  bool has_bulk_copies = false;
  bool has_warpgroups = false;  ///< Hopper's `wgmma`, and this module was built with it.
};

struct Region {
  const std::byte* data = nullptr;
  int64_t bytes = 0;
};

inline int64_t bytes_of(const std::vector<Region>& regions) {
  int64_t bytes = 0;
  for (const Region& region : regions) bytes += region.bytes;
  return bytes;
}

/// Weights that a kernel brings into the L2 cache for later ones, while memory would be idle.
struct Ahead {
  static constexpr int most = 3;
  Region regions[most];
};

struct Launch {
  const char* name = nullptr;
  const void* kernel = nullptr;
  dim3 grid;
  int threads = 0;
  int shared_bytes = 0;
  int cluster_depth = 1;  ///< Blocks along z that share their shared memory.
  std::vector<std::byte> parameters;
  const void* stamps_symbol = nullptr;  ///< The `stamps` of the kernel's file.
  std::vector<Region> weights;          ///< Those that are known before the step runs.
  /// If not 0, the parameters begin with an Ahead, for which there is time to fetch this much.
  int idle_bytes = 0;
};

template <class T>
MYNA_ANYWHERE constexpr T divide_up(T value, int divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
MYNA_ANYWHERE constexpr T round_up(T value, int multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace myna::cuda
