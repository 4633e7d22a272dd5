// A step that was started before it was asked for, with the token that the device had just drawn.
//
// If another step comes in its place, nothing has to be undone. It wrote its slots to the spare
// one, and its rows past the end of its sequence, in a page that only that sequence held.
#pragma once

#include <vector>

#include "backends/cuda/batch_buffer.h"

namespace myna::cuda {

class EarlyStep {
 public:
  /// Whether the step after this one is expected, and can be started in that way.
  static bool can_follow(const Program& program, const BatchShape& shape, const Batch& batch);

  /// The step after `batch`.
  EarlyStep(const BatchShape& shape, const Batch& batch, int32_t token);

  bool is(const BatchShape& shape, const Batch& batch) const;
  /// Whether writing a block would make it out of date.
  bool reads(StateBlock block) const;

 private:
  BatchShape shape_;
  int32_t token_;
  int position_, slot_, source_length_;
  std::vector<std::vector<int32_t>> pages_;
};

}  // namespace myna::cuda
