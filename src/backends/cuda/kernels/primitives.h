// The general kernels of the primitives and composites. Outputs are contiguous. A "line" is one run
// of the last axis; a row has `lines` of them.
#pragma once

#include "backends/cuda/kernels/attention.h"
#include "backends/cuda/kernels/matrix.h"

namespace myna::cuda {

/// Copies the batch from the host's pinned memory. Its first word gives its length in bytes. If its
/// second word is set on the device, the step before has made it ready, and that is only cleared.
struct Upload {
  static constexpr int least_bytes = 2048;  ///< Both buffers have at least these.
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
};
Launch launch_of(const Upload& upload, const Hardware& hardware);

/// Does nothing but mark, for a profile, the end of the launch before it.
struct Finish {};
Launch launch_of(const Finish& finish, const Hardware& hardware);

/// Without an expression it copies its one strided argument, which makes a view.
struct Map {
  static constexpr int most_axes = 6;
  struct Argument {
    Bytes rows;
    int strides[most_axes];
  };
  DeviceExpression expression;
  int rows = 0;
  int width = 0;
  int rank = 0;
  int lengths[most_axes];
  Argument arguments[max_expression_arguments];
  bool gives_integers = false;
  std::byte* output = nullptr;
};
Launch launch_of(const Map& map, const Hardware& hardware);

/// output = activation(first, second), on rows of one width.
struct Combine {
  Floats first, second;
  Activation activation;
  int rows = 0;
  int width = 0;
  Output output;
};
Launch launch_of(const Combine& combine, const Hardware& hardware);

/// Copies lines into longer ones, from the given rows if `indices` is not null.
struct CopyLines {
  Bytes x;
  const int* indices = nullptr;
  int rows = 0;
  int lines = 1;
  int length = 0;
  int output_length = 0;
  int element_bytes = 0;
  std::byte* output = nullptr;
};
Launch launch_of(const CopyLines& copy, const Hardware& hardware);

struct Lookup {
  Matrix table;
  const std::byte* plain_table = nullptr;  ///< In place of the matrix's data.
  int element_bytes = 4;
  Integers ids;
  int rows = 0;
  int count = 0;
  const float* embeddings = nullptr;
  int embedding_count = 0;
  std::byte* output = nullptr;
};
Launch launch_of(const Lookup& lookup, const Hardware& hardware);

/// Gathers, or with `values` scatters.
struct Index {
  Bytes x;
  Integers indices;
  Floats values;
  int rows = 0;
  int lines = 0;
  int length = 0;
  int count = 0;
  int element_bytes = 4;
  std::byte* output = nullptr;
};
Launch launch_of(const Index& index, const Hardware& hardware);

struct SmallProduct {
  Floats a, b;
  int rows = 0;
  int width = 0;
  int m = 0, n = 0, k = 0;
  float* output = nullptr;
};
Launch launch_of(const SmallProduct& product, const Hardware& hardware);

struct PoolSpans {
  Floats x;
  const int* spans = nullptr;
  int rows = 0;
  int width = 0;
  float* output = nullptr;
};
Launch launch_of(const PoolSpans& pool, const Hardware& hardware);

struct Rope {
  Floats x;
  Rotation rotation;
  int rows = 0;
  int width = 0;
  int length = 0;
  float* output = nullptr;
};
Launch launch_of(const Rope& rope, const Hardware& hardware);

struct ReduceLines {
  enum class Kind { Sum, Max, Softmax };
  Kind kind = Kind::Sum;
  Floats x;
  int rows = 0;
  int lines = 0;
  int length = 0;
  float* output = nullptr;
};
Launch launch_of(const ReduceLines& reduce, const Hardware& hardware);

struct Norm {
  /// A constant that repeats after so many lines.
  struct Factor {
    const float* data = nullptr;
    int lines = 1;
  };
  Floats x;
  int rows = 0;
  int lines = 0;
  int length = 0;
  float epsilon = 0;
  bool centered = false;
  Factor scale, shift;
  Floats gate;  ///< If not null, the result is activation(gate, normalized).
  Activation activation;
  Output output;  ///< Staged only if the rows are whole weight blocks, and the lines whole fours.
};
Launch launch_of(const Norm& norm, const Hardware& hardware);

/// One round of finding the `count` largest values of each line. A round takes floats, or the keys
/// that the round before it left, and reduces each chunk of them to its `count` largest.
struct SelectLargest {
  static constexpr int chunk = 4096;
  static constexpr int most_in_rounds = 256;  ///< For more there is one slower round.
  Floats x;
  const uint64_t* keys = nullptr;
  int rows = 0;
  int lines = 1;
  int length = 0;
  int count = 0;
  // One of these; the first unless it is the last round.
  uint64_t* next_keys = nullptr;
  int64_t* indices = nullptr;
  int2* candidates = nullptr;  ///< Index, and the bits of the value.

  MYNA_ANYWHERE int chunks() const { return count > most_in_rounds ? 1 : divide_up(length, chunk); }
};
Launch launch_of(const SelectLargest& select, const Hardware& hardware);

}  // namespace myna::cuda
