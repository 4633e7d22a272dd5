// Tensors held in memory, and reading any tensor as numbers.
#include "formats/tensor.h"

#include <algorithm>

#include "base/error.h"

namespace myna {
namespace {

class OwnedRows final : public TensorData {
 public:
  OwnedRows(std::vector<std::byte> bytes, size_t row_bytes)
      : bytes_(std::move(bytes)), row_bytes_(row_bytes) {}

  const std::byte* rows(int64_t first, int64_t /*count*/,
                        std::vector<std::byte>& /*scratch*/) const override {
    return bytes_.data() + first * row_bytes_;
  }

 private:
  std::vector<std::byte> bytes_;
  size_t row_bytes_;
};

Tensor tensor_without_data(TensorType type, Shape shape) {
  Tensor tensor{type, std::move(shape), nullptr};
  const Format& format = format_of(type);
  require(tensor.row_length() % format.block_values == 0,
          "rows of {} values are not whole {} blocks of {}", tensor.row_length(), format.name,
          format.block_values);
  return tensor;
}

}  // namespace

Tensor tensor_from_bytes(TensorType type, Shape shape, std::vector<std::byte> bytes) {
  Tensor tensor = tensor_without_data(type, std::move(shape));
  require(bytes.size() == tensor.bytes(), "a {} tensor of shape {} takes {} bytes, not {}",
          format_of(type).name, shape_text(tensor.shape), tensor.bytes(), bytes.size());
  tensor.data = std::make_shared<OwnedRows>(std::move(bytes), tensor.row_bytes());
  return tensor;
}

Tensor tensor_from_floats(Shape shape, std::span<const float> values, TensorType type) {
  const Format& format = format_of(type);
  if (!format.encode) fail(ErrorKind::Unsupported, "myna cannot write {} tensors", format.name);
  const int64_t count = element_count(shape);
  require(count == std::ssize(values), "a tensor of shape {} holds {} values, not {}",
          shape_text(shape), count, values.size());
  std::vector<std::byte> bytes(tensor_without_data(type, shape).bytes());
  format.encode(values.data(), nullptr, count, bytes.data());
  return tensor_from_bytes(type, std::move(shape), std::move(bytes));
}

Tensor tensor_from_integers(Shape shape, std::span<const int64_t> values) {
  const auto bytes = std::as_bytes(values);
  return tensor_from_bytes(TensorType::I64, std::move(shape), {bytes.begin(), bytes.end()});
}

void decode_rows(const Tensor& tensor, int64_t first, int64_t count, float* values) {
  // In pieces, so that a view's scratch stays small.
  const int64_t length = tensor.row_length();
  const int64_t piece = std::max<int64_t>(1, (1 << 18) / std::max<int64_t>(length, 1));
  std::vector<std::byte> scratch;
  for (int64_t done = 0; done < count; done += piece) {
    const int64_t rows = std::min(piece, count - done);
    format_of(tensor.type)
        .decode(tensor.data->rows(first + done, rows, scratch), rows * length,
                values + done * length);
  }
}

std::vector<float> tensor_floats(const Tensor& tensor) {
  std::vector<float> values(element_count(tensor.shape));
  decode_rows(tensor, 0, tensor.row_count(), values.data());
  return values;
}

std::vector<int64_t> tensor_integers(const Tensor& tensor) {
  std::vector<int64_t> values(element_count(tensor.shape));
  std::vector<std::byte> scratch;
  decode_integers(tensor.type, tensor.data->rows(0, tensor.row_count(), scratch),
                  std::ssize(values), values.data());
  return values;
}

}  // namespace myna
