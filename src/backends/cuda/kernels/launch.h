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
  bool has_warpgroups = false;     ///< Hopper's `wgmma`, and this module was built with it.
};

struct Region {
  const std::byte* data = nullptr;
  int64_t bytes = 0;
};

struct Launch {
  const char* name = nullptr;
  const void* kernel = nullptr;
  dim3 grid;
  int threads = 0;
  int shared_bytes = 0;
  int cluster_depth = 1;  ///< Blocks along z that share their shared memory.
  std::vector<std::byte> parameters;
  /// Weights that an earlier launch may bring into the L2 cache while memory would be idle.
  Region weights;
  /// Whether the parameters begin with a Region that the kernel fetches for a later one.
  bool fetches_ahead = false;
};

template <class Parameters>
Launch make_launch(const char* name, void (*kernel)(Parameters), const Parameters& parameters,
                   dim3 grid, int threads, int shared_bytes = 0) {
  const auto* bytes = reinterpret_cast<const std::byte*>(&parameters);
  return {.name = name,
          .kernel = reinterpret_cast<const void*>(kernel),
          .grid = grid,
          .threads = threads,
          .shared_bytes = shared_bytes,
          .parameters = std::vector<std::byte>(bytes, bytes + sizeof parameters)};
}

template <class T>
MYNA_ANYWHERE constexpr T divide_up(T value, int divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
MYNA_ANYWHERE constexpr T round_up(T value, int multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace myna::cuda
