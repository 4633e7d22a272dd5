// Rearranged tensors that are computed a few rows at a time, as they are read. Except where noted,
// a view keeps its source's encoding. Axes count from 0, or from the end when negative.
#pragma once

#include <functional>
#include <vector>

#include "formats/tensor.h"

namespace myna {

/// One length may be -1.
Tensor reshaped(const Tensor& source, Shape shape);
Tensor sliced(const Tensor& source, int axis, int64_t first, int64_t count, int64_t step = 1);
Tensor transposed(const Tensor& source, int axis, int other_axis);
/// F32 where the parts' types differ.
Tensor concatenated(std::vector<Tensor> parts, int axis);
/// The bytes of an I8 tensor, read as blocks of `type`.
Tensor reinterpreted(const Tensor& source, TensorType type);
/// F32.
Tensor mapped(const Tensor& source, std::function<float(float)> function);

}  // namespace myna
