// How kernels are told where values, the step's sequences and the caches lie.
#pragma once

#include "backends/cuda/kernels/launch.h"
#include "formats/tensor_type.h"
#include "graph/expression.h"

namespace myna::cuda {

/// Contiguous rows, `stride` elements apart. A constant has stride 0.
template <class T>
struct Strided {
  T* data = nullptr;
  int64_t stride = 0;

  MYNA_ANYWHERE T* row(int64_t index) const { return data + index * stride; }
};

using Floats = Strided<const float>;
using Integers = Strided<const int64_t>;
/// For kernels that only move elements, of either type. The stride counts bytes.
using Bytes = Strided<const std::byte>;

MYNA_ANYWHERE bool is_aligned(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer) % 16 == 0;
}
MYNA_ANYWHERE bool is_aligned(const Floats& rows) {
  return is_aligned(rows.data) && rows.stride % 4 == 0;
}

/// Rows of [heads, size] in which only each head need be contiguous.
struct Heads {
  Floats rows;
  int head_stride = 0;

  MYNA_ANYWHERE const float* at(int64_t row, int head) const {
    return rows.row(row) + int64_t{head} * head_stride;
  }
};

/// F16 activations as the tiled product wants them in shared memory, so that it loads them with
/// plain bulk copies: [columns / 64][rows][64], with the 128-byte swizzle applied. Columns are
/// padded with zeros to whole weight blocks.
struct Staged {
  uint16_t* data = nullptr;
  int rows = 0;  ///< A multiple of 8.

  MYNA_ANYWHERE uint16_t* at(unsigned row, unsigned column) const {
    return data + (int64_t{column / 64} * rows + row) * 64 + ((column % 64) ^ (row % 8 * 8));
  }
};

/// Where a kernel puts its result: either or both.
struct Output {
  Strided<float> plain;
  Staged staged;
};

/// An Expression in device memory.
struct DeviceExpression {
  const Instruction* instructions = nullptr;
  int length = 0;

  bool operator==(const DeviceExpression&) const = default;
};

/// A function of one or two floats. The usual ones skip the interpreter.
struct Activation {
  enum class Kind { Identity, Sigmoid, Silu, Gelu, GeluTanh, Interpreted };
  /// What the second argument does to f(first), unless it is interpreted.
  enum class Second { Unused, Multiplies, Adds };
  Kind kind = Kind::Identity;
  Second second = Second::Unused;
  DeviceExpression expression;

  bool operator==(const Activation&) const = default;
};

/// An RMS norm that a kernel applies to its input as it reads it.
struct InputNorm {
  bool enabled = false;
  float epsilon = 0;
  const float* scale = nullptr;  ///< May be null.
};

/// result = residual + factor * result
struct Residual {
  Floats rows;  ///< May be null.
  float factor = 1;
};

struct Sequence {
  int first;  ///< Index of its first token in the batch.
  int count;
  int position;
  int slot;
  int new_slot;  ///< Where its state is left: another slot if the step may have to be undone.
  int source_length;
};

/// The batch on the device. It is complete before the step's first kernel starts.
struct Step {
  int token_count = 0;
  int sequence_count = 0;
  int longest = 0;  ///< The most tokens of one sequence.
  const int64_t* token_ids = nullptr;
  const int64_t* positions = nullptr;
  const int* token_sequences = nullptr;
  const int* outputs = nullptr;
  const int* spans = nullptr;  ///< Pairs of first and count.
  const Sequence* sequences = nullptr;
  const int* table_starts = nullptr;  ///< [pool][sequence], into `page_tables`.
  const int* page_tables = nullptr;

  MYNA_ANYWHERE const int* pages(int pool, int sequence) const {
    return page_tables + table_starts[pool * sequence_count + sequence];
  }
};

inline constexpr int cache_page_tokens = 64;

/// [page][head][row of the page][size], so that one head of a page is one run of memory.
struct CacheView {
  std::byte* data = nullptr;
  TensorType type = TensorType::F16;
  int heads = 0;
  int size = 0;
  int head_bytes = 0;  ///< Of one head of one row.
  int stride = 1;
  int page_rows = cache_page_tokens;
  int pool = 0;
  int window = 0;

  MYNA_ANYWHERE std::byte* at(int page, int head, int row_in_page) const {
    return data + ((int64_t{page} * heads + head) * page_rows + row_in_page) * head_bytes;
  }
};

/// The instances of one slot.
template <class T>
using Slots = Strided<T>;

}  // namespace myna::cuda
