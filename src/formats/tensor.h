// A stored tensor. Its bytes are read a few rows at a time, so that a view of a checkpoint
// (permuted, stacked, converted) never has to exist in memory as a whole.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "formats/shape.h"
#include "formats/tensor_type.h"

namespace myna {

/// A row is the last axis; the other axes count as one. Safe to call from several threads.
class TensorData {
 public:
  virtual ~TensorData() = default;

  /// The encoded rows, back to back and of any alignment: in place, or made in `scratch`.
  virtual const std::byte* rows(int64_t first, int64_t count,
                                std::vector<std::byte>& scratch) const = 0;

  /// A hint that these rows were copied and need not stay in memory. They remain readable.
  virtual void release(int64_t /*first*/, int64_t /*count*/) const {}
};

struct Tensor {
  TensorType type = TensorType::F32;
  Shape shape;
  std::shared_ptr<const TensorData> data;

  int64_t row_length() const { return shape.empty() ? 1 : shape.back(); }
  int64_t row_count() const { return row_length() == 0 ? 0 : element_count(shape) / row_length(); }
  size_t row_bytes() const { return format_of(type).bytes(row_length()); }
  size_t bytes() const { return row_bytes() * row_count(); }
};

/// A tensor that owns its encoded bytes.
Tensor tensor_from_bytes(TensorType type, Shape shape, std::vector<std::byte> bytes);
/// Encodes the values as `type`.
Tensor tensor_from_floats(Shape shape, std::span<const float> values,
                          TensorType type = TensorType::F32);
Tensor tensor_from_integers(Shape shape, std::span<const int64_t> values);

void decode_rows(const Tensor& tensor, int64_t first, int64_t count, float* values);
std::vector<float> tensor_floats(const Tensor& tensor);
std::vector<int64_t> tensor_integers(const Tensor& tensor);

}  // namespace myna
