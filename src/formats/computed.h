// Tensors whose rows are computed as they are read, so that none has to exist as a whole.
#pragma once

#include <functional>

#include "formats/tensor.h"

namespace myna {

struct RowRecipe {
  /// Writes the encoded rows. It is called from several threads.
  std::function<void(int64_t first, int64_t count, std::byte* rows)> make;
  /// Passes on `TensorData::release`.
  std::function<void(int64_t first, int64_t count)> release;
};

Tensor computed_tensor(TensorType type, Shape shape, RowRecipe recipe);

/// The rows of each matrix in a stack, or of the tensor itself if it is no stack.
int64_t matrix_rows(const Tensor& tensor);

struct Recoding {
  TensorType type;
  /// Empty, or the weight of each column's error, for one matrix or for each of a stack.
  std::vector<float> importance;
  /// If given, changes each row's values before they are encoded.
  std::function<void(int64_t row, std::span<float> values)> change;
};

Tensor recoded(const Tensor& source, Recoding recoding);

/// Multiplied by one factor, or by one for each matrix of a stack. NVFP4 keeps its codes and F32
/// its type; the rest become F16.
Tensor scaled(const Tensor& source, std::vector<float> factors);

/// The sum of two tensors of one shape.
Tensor summed(const Tensor& source, const Tensor& addend, TensorType type);

/// Adds to `values` each of the `rows` of their length, times its weight.
void add_weighted_rows(std::span<const float> weights, const float* rows, std::span<float> values);

}  // namespace myna
