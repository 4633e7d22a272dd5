// The operations that carry a slot from token to token.
#pragma once

#include "backends/cuda/kernels/operands.h"

namespace myna::cuda {

/// Runs twice: to make the result, and then to keep the latest tokens of it.
struct History {
  Step step;
  Bytes x;
  int width = 0;
  int earlier_tokens = 0;
  int element_bytes = 0;
  Slots<std::byte> slots;
  std::byte* output = nullptr;
  bool keeps = false;
};
Launch launch_of(const History& history, const Hardware& hardware);

struct Convolution {
  Step step;
  Floats x;
  const float* kernel = nullptr;
  int channels = 0;
  int taps = 0;
  Activation activation;
  Slots<float> slots;
  float* output = nullptr;
};
Launch launch_of(const Convolution& convolution, const Hardware& hardware);

/// A float for each token and head, with the function that usually makes it.
struct HeadScalar {
  enum class Kind { Plain, Sigmoid, Softplus };
  Floats x;
  Kind kind = Kind::Plain;
  const float* bias = nullptr;    ///< For each head, before the function; may be null.
  const float* factor = nullptr;  ///< Likewise, after it.
};

/// The selective scan and the delta rule. Each value has a column of `state_size` floats, which is
/// written along `keys` and read along `queries`. A slot is [heads, size, state_size].
struct Recurrence {
  static constexpr int longest_in_registers = 256;
  bool is_delta_rule = false;
  Step step;
  int heads = 0;
  int size = 0;
  int state_size = 0;
  int key_heads = 0;
  Heads queries, keys;             ///< For the scan, c and b.
  InputNorm query_norm, key_norm;  ///< Only for a state that fits in registers.
  Floats values;
  HeadScalar decay;  ///< For the scan, the step.
  HeadScalar beta;
  const float* rates = nullptr;  ///< The scan's a.
  int rates_in_head = 0;
  Slots<float> slots;
  float* output = nullptr;
};
Launch launch_of(const Recurrence& recurrence, const Hardware& hardware);

/// For a state that does not fit in registers.
struct LongRecurrence {
  Recurrence recurrence;
};
Launch launch_of(const LongRecurrence& task, const Hardware& hardware);

/// The form for prompts. Runs twice: to prepare a record for each chunk, and to go through them.
struct ChunkedRecurrence {
  Recurrence recurrence;
  std::byte* records = nullptr;  ///< `chunk_record_bytes` of them.
  bool prepares = false;
};
bool suits_chunks(const Recurrence& recurrence, const Hardware& hardware);
int64_t chunk_record_bytes(const Recurrence& recurrence);
Launch launch_of(const ChunkedRecurrence& task, const Hardware& hardware);

}  // namespace myna::cuda
