// Carries a batch to the device. Batches of one shape lie at the same addresses, so that they can
// share their launches.
#pragma once

#include <compare>

#include "backends/cuda/kernels/draw.h"
#include "backends/cuda/kernels/primitives.h"
#include "backends/cuda/runtime.h"
#include "backends/cuda/state.h"
#include "backends/device.h"

namespace myna::cuda {

/// All that a step's launches depend on.
struct BatchShape {
  int entry = 0;
  int tokens = 0;
  int sequences = 0;
  int longest = 0;  ///< The most tokens of one sequence.
  int outputs = 0;
  int spans = 0;
  int candidates = 0;
  int embedding_floats = 0;
  /// Whether the caches are so short that each of a sequence's tokens may read them for itself.
  bool is_shallow = true;

  auto operator<=>(const BatchShape&) const = default;

  int rows(Rows kind) const {
    return kind == Rows::Tokens    ? tokens
           : kind == Rows::Outputs ? outputs
           : kind == Rows::Spans   ? spans
                                   : 1;
  }
};

BatchShape shape_of(int entry, const Batch& batch);

class BatchBuffer {
 public:
  explicit BatchBuffer(const PlanOptions& options);

  /// Fills the host's side. No step that reads it may be running.
  void write(const BatchShape& shape, const Batch& batch, const State& state);
  /// The first launch of each step.
  Upload upload() const { return {host_.get(), device_.get()}; }
  Step step(const BatchShape& shape) const;
  /// For a step of one token, after which the next leaves its slots in the place `new_slot`.
  DrawTokens::NextStep next_step(const BatchShape& shape, int new_slot) const;

 private:
  /// The page tables come last, since only their length varies within a shape.
  Step lay_out(const BatchShape& shape, const std::byte* base) const;

  int pools_;
  PinnedMemory host_;
  DeviceMemory device_;
};

}  // namespace myna::cuda
