// The caches and slots of a plan, in device memory.
#pragma once

#include <vector>

#include "backends/device.h"
#include "backends/vulkan/block_array.h"

namespace myna::vulkan {

/// The pages of one cache, or the instances of one slot.
struct StateArray {
  int pool;      ///< Or `StateBlock::slots`.
  size_t bytes;  ///< Of a block, without its padding.
  BlockArray blocks;
};

class State {
 public:
  State(const Context& context, const Program& program, const PlanOptions& options);

  const StateArray& cache(int index) const { return arrays_[index]; }
  const StateArray& slot(int index) const { return arrays_[cache_count_ + index]; }

  void copy(StateBlock from, int to) const;
  void save(StateBlock block, std::span<std::byte> bytes) const;
  void restore(StateBlock block, std::span<const std::byte> bytes) const;

 private:
  /// The arrays that hold a part of the block, which must exist.
  std::vector<StateArray> arrays_of(StateBlock block) const;
  void transfer(StateBlock block, const Buffer& host, size_t bytes, Buffer::Side to) const;

  const Context& context_;
  const PlanOptions& options_;
  Arena arena_;
  size_t cache_count_;
  std::vector<StateArray> arrays_;
};

}  // namespace myna::vulkan
