// Moves a step's Given inputs and its results by kernels of the step itself, where they are small.
// A split program crosses between devices a hundred times for a token, and a call of the copy
// engine takes several times as long as such a kernel.
#pragma once

#include "backends/cuda/lowering.h"

namespace myna::cuda {

class SmallTransfers {
 public:
  /// `lowered` must start with the batch's upload. Results that it takes over then point to the
  /// host's memory. `given` is where the step reads its Given inputs.
  void add_launches(const Graph& graph, const BatchShape& shape, std::byte* given,
                    const Hardware& hardware, LoweredStep& lowered) const;

  /// Before a step is issued. False, with nothing done, if the step does not fetch these itself.
  bool offer(std::span<const float> given) const;
  bool is_on_host(const Floats& result) const;

 private:
  static constexpr size_t most_floats = size_t{64} << 10;

  float* given_floats() const { return reinterpret_cast<float*>(memory_.get()); }
  float* result_floats() const { return given_floats() + most_floats; }

  PinnedMemory memory_ = allocate_pinned(2 * most_floats * sizeof(float));
};

}  // namespace myna::cuda
