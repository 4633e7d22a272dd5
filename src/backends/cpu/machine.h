// What the stages of a plan compute with: kernels, threads, and each thread's scratch memory.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/thread_pool.h"
#include "base/memory.h"

namespace myna::cpu {

/// A thread multiplies this many inputs by 128 weight rows at once; the sums fit its second cache.
inline constexpr int tile_inputs = 288;
inline constexpr int tile_floats = tile_inputs * 2 * panel_rows_limit;

/// Memory that grows to what a stage needs, and keeps nothing when it does.
class GrowingFloats {
 public:
  float* floats(size_t count) {
    if (memory_.size() < count * sizeof(float)) memory_ = PageBuffer(2 * count * sizeof(float));
    return reinterpret_cast<float*>(memory_.data());
  }

 private:
  PageBuffer memory_;
};

struct alignas(64) Scratch {
  float tiles[3][tile_floats];
  std::byte panel[panel_bytes_limit];
  std::vector<const void*> inputs;
  std::vector<std::byte> source_rows;
  std::vector<std::byte> unpacked_rows;
  std::vector<std::byte> strips;
  GrowingFloats general;
};

struct Machine {
  Machine(const Kernels& chosen, int threads)
      : kernels(chosen),
        pool(threads),
        scratch(std::make_unique_for_overwrite<Scratch[]>(threads)) {}

  Kernels kernels;
  ThreadPool pool;
  std::unique_ptr<Scratch[]> scratch;  ///< For each thread.
  GrowingFloats shared_scratch;        ///< Passes results between the loops of one stage.
};

constexpr int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return divide_up(count, unit) * unit; }

}  // namespace myna::cpu
