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

struct Hardware {
  int multiprocessors = 0;
  int shared_bytes = 0;            ///< The most that one block may have.
  bool overlaps_launches = false;  ///< Programmatic dependent launch.
  bool has_tf32 = false;
  bool has_bulk_copies = false;
  bool has_warpgroups = false;  ///< Hopper's `wgmma`, and this module was built with it.
};

struct Launch {
  const char* name = nullptr;
  const void* kernel = nullptr;
  dim3 grid;
  int threads = 0;
  int shared_bytes = 0;
  dim3 cluster;  ///< Blocks that reach each other's shared memory.
  std::vector<std::byte> parameters;
  const void* stamps_symbol = nullptr;  ///< The `stamps` of the kernel's file.
  int64_t weight_bytes = 0;             ///< Tells products apart in a profile.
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
