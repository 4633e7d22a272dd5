#include "formats/computed.h"

#include <array>

#include "base/error.h"
#include "formats/small_float.h"

namespace myna {
namespace {

class ComputedRows final : public TensorData {
 public:
  ComputedRows(RowRecipe recipe, size_t row_bytes)
      : recipe_(std::move(recipe)), row_bytes_(row_bytes) {}

  const std::byte* rows(int64_t first, int64_t count,
                        std::vector<std::byte>& scratch) const override {
    scratch.resize(count * row_bytes_);
    recipe_.make(first, count, scratch.data());
    return scratch.data();
  }

  void release(int64_t first, int64_t count) const override { recipe_.release(first, count); }

 private:
  RowRecipe recipe_;
  size_t row_bytes_;
};

auto releaser_of(const Tensor& source) {
  return [data = source.data](int64_t first, int64_t count) { data->release(first, count); };
}

using RowMaker = std::function<void(int64_t row, const std::byte* from, std::byte* to)>;

/// Each row is made from the same row of the source.
Tensor made_by_row(const Tensor& source, TensorType type, RowMaker make_row) {
  const size_t row_bytes = format_of(type).bytes(source.row_length());
  auto make = [source, row_bytes, make_row = std::move(make_row)](int64_t first, int64_t count,
                                                                  std::byte* rows) {
    std::vector<std::byte> scratch;
    const std::byte* from = source.data->rows(first, count, scratch);
    for (int64_t i = 0; i < count; ++i)
      make_row(first + i, from + i * source.row_bytes(), rows + i * row_bytes);
  };
  return computed_tensor(type, source.shape, {std::move(make), releaser_of(source)});
}

}  // namespace

Tensor computed_tensor(TensorType type, Shape shape, RowRecipe recipe) {
  Tensor tensor{type, std::move(shape), nullptr};
  const Format& format = format_of(type);
  require(tensor.row_length() % format.block_values == 0,
          "rows of {} values are not whole {} blocks of {}", tensor.row_length(), format.name,
          format.block_values);
  tensor.data = std::make_shared<ComputedRows>(std::move(recipe), tensor.row_bytes());
  return tensor;
}

int64_t matrix_rows(const Tensor& tensor) {
  return tensor.shape.size() < 2 ? 1 : tensor.shape.end()[-2];
}

Tensor recoded(const Tensor& source, Recoding recoding) {
  const Format* from_format = &format_of(source.type);
  const Format* to_format = &format_of(recoding.type);
  if (!to_format->encode)
    fail(ErrorKind::Unsupported, "myna cannot write {} tensors", to_format->name);
  const int64_t columns = source.row_length(), height = matrix_rows(source);
  const int64_t weights = std::ssize(recoding.importance);
  require(weights == 0 || weights == columns || weights * height == element_count(source.shape),
          "the importance matrix has {} values for a tensor of shape {}", weights,
          shape_text(source.shape));
  return made_by_row(
      source, to_format->type,
      [=, how = std::move(recoding)](int64_t row, const std::byte* from, std::byte* to) {
        std::vector<float> values(columns);
        from_format->decode(from, columns, values.data());
        if (how.change) how.change(row, values);
        const float* importance =
            weights == 0 ? nullptr : &how.importance[row / height * columns % weights];
        to_format->encode(values.data(), importance, columns, to);
      });
}

Tensor scaled(const Tensor& source, std::vector<float> factors) {
  const int64_t height = matrix_rows(source);
  require(factors.size() == 1 || std::ssize(factors) * height == source.row_count(),
          "{} scales do not suit a tensor of shape {}", factors.size(), shape_text(source.shape));
  const auto factor_of = [height, list = std::move(factors)](int64_t row) {
    return list[row / height % list.size()];
  };
  if (source.type != TensorType::NVFP4) {
    const auto multiply = [factor_of](int64_t row, std::span<float> values) {
      const float factor = factor_of(row);
      for (float& value : values) value *= factor;
    };
    return recoded(source,
                   {source.type == TensorType::F32 ? source.type : TensorType::F16, {}, multiply});
  }
  const int64_t groups = source.row_length() / 16;
  return made_by_row(
      source, TensorType::SCALED_FP4, [=](int64_t row, const std::byte* from, std::byte* to) {
        const float factor = factor_of(row);
        for (int64_t group = 0; group < groups; ++group) {
          const std::byte* block = from + group / 4 * 36;
          const float scale = formats::from_unsigned_e4m3(static_cast<uint8_t>(block[group % 4]));
          formats::store_scaled_fp4(scale * factor, block + 4 + group % 4 * 8, group, to);
        }
      });
}

Tensor summed(const Tensor& source, const Tensor& addend, TensorType type) {
  const auto make = [=](int64_t first, int64_t count, std::byte* rows) {
    std::vector<float> values(count * source.row_length()), added(values.size());
    decode_rows(source, first, count, values.data());
    decode_rows(addend, first, count, added.data());
    add_weighted_rows(std::array{1.F}, added.data(), values);
    format_of(type).encode(values.data(), nullptr, std::ssize(values), rows);
  };
  return computed_tensor(type, source.shape, {make, releaser_of(source)});
}

void add_weighted_rows(std::span<const float> weights, const float* rows, std::span<float> values) {
  for (const float weight : weights) {
#pragma omp simd
    for (size_t i = 0; i < values.size(); ++i) values[i] += weight * rows[i];
    rows += values.size();
  }
}

}  // namespace myna
