// The last kernel of a step that gives candidates: it draws the tokens, and sends both to the host.
#pragma once

#include "backends/cuda/kernels/operands.h"
#include "backends/draw.h"

namespace myna::cuda {

struct DrawTokens {
  static constexpr int most_candidates = 256;

  /// A `Draw` with its adjustments in one list.
  struct Row {
    uint64_t key = 0;
    int top_k = 0;
    float top_p = 1, min_p = 0, temperature = 1;
    int adjustment_count = 0;
  };

  const int2* candidates = nullptr;
  int rows = 0;
  int count = 0;  ///< Of candidates, and of places for adjustments, in each row.
  // These are in the host's memory.
  const Row* draws = nullptr;
  const Adjustment* adjustments = nullptr;
  int2* sent_candidates = nullptr;
  int32_t* drawn = nullptr;

  /// If `is_ready` is not null, the batch of one token is moved on to the drawn one, in place.
  struct NextStep {
    uint32_t* is_ready = nullptr;  ///< See `Upload`.
    int64_t* token = nullptr;
    int64_t* position = nullptr;
    Sequence* sequence = nullptr;
    int new_slot = 0;
  } next;
};
Launch launch_of(const DrawTokens& draw, const Hardware& hardware);

}  // namespace myna::cuda
