// Matrices of 4-bit floats, which keep their codes, and of scaled bytes, which become F16.
// A tensor of unsigned bytes arrives here widened to I16, and one of F8_E8M0 to BF16.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "checkpoint/packed/schemes.h"
#include "formats/computed.h"
#include "formats/small_float.h"
#include "formats/unaligned.h"

namespace myna::packed {
namespace {

/// Neighbours within one row. They are read as needed, since a table may have billions of scales.
std::vector<float> values_from(const Tensor& tensor, int64_t first, int64_t count) {
  const Format& format = format_of(tensor.type);
  std::vector<std::byte> scratch;
  std::vector<float> values(count);
  const std::byte* row = tensor.data->rows(first / tensor.row_length(), 1, scratch);
  format.decode(row + format.bytes(first % tensor.row_length()), count, values.data());
  return values;
}

/// Scales that are plain bytes are powers of two, E8M0.
std::vector<float> scales_from(const Tensor& scales, int64_t first, int64_t count) {
  std::vector<float> values = values_from(scales, first, count);
  if (scales.type != TensorType::I16) return values;
  for (float& value : values)
    value = from_bf16(formats::e8m0_as_bf16(static_cast<uint8_t>(static_cast<int>(value))));
  return values;
}

/// Checkpoints put neighbouring codes in a byte; GGUF puts code i with code i + `bytes`.
void to_planar_nibbles(const std::byte* stored, size_t stride, int bytes, std::byte* out) {
  const auto code = [&](int i) { return stored[i / 2 * stride] >> i % 2 * 4 & std::byte{15}; };
  for (int i = 0; i < bytes; ++i) out[i] = code(i) | code(i + bytes) << 4;
}

/// `write_group(scale's bytes, planar codes, group, row)` makes each group of `group_values`.
template <class WriteGroup>
Tensor from_nibble_groups(const Parts& parts, TensorType type, int group_values,
                          WriteGroup write_group) {
  const int64_t groups = parts.scales.row_length();
  const bool has_bytes = parts.codes.type == TensorType::I16 || parts.codes.type == TensorType::I8;
  require(has_bytes && !parts.scales.shape.empty() &&
              element_count(parts.codes.shape) * 2 ==
                  element_count(parts.scales.shape) * group_values &&
              groups * group_values / 2 % parts.codes.row_length() == 0,
          "its codes {} are not bytes for scales {} of {} values each",
          shape_text(parts.codes.shape), shape_text(parts.scales.shape), group_values);
  Shape shape = parts.scales.shape;
  shape.back() *= group_values;
  // The codes may have an axis for the groups.
  const int64_t code_rows = parts.codes.row_count() / parts.scales.row_count();
  const size_t row_bytes = format_of(type).bytes(shape.back());
  const size_t scale_bytes = format_of(parts.scales.type).block_bytes;
  const size_t stride = format_of(parts.codes.type).block_bytes;
  const auto make = [=](int64_t first, int64_t count, std::byte* rows) {
    std::array<std::byte, 16> planar{};
    std::vector<std::byte> code_scratch, scale_scratch;
    const std::byte* codes =
        parts.codes.data->rows(first * code_rows, count * code_rows, code_scratch);
    const std::byte* scales = parts.scales.data->rows(first, count, scale_scratch);
    for (int64_t row = 0; row < count; ++row, rows += row_bytes) {
      for (int64_t group = 0; group < groups;
           ++group, scales += scale_bytes, codes += group_values / 2 * stride) {
        to_planar_nibbles(codes, stride, group_values / 2, planar.data());
        write_group(scales, planar.data(), group, rows);
      }
    }
  };
  const auto release = [=](int64_t first, int64_t count) {
    parts.codes.data->release(first * code_rows, count * code_rows);
    parts.scales.data->release(first, count);
  };
  return computed_tensor(type, std::move(shape), {make, release});
}

}  // namespace

Tensor from_nvfp4(const Parts& parts, float factor) {
  require(parts.scales.type == TensorType::F8_E4M3, "the scales of NVFP4 must be F8_E4M3");
  return from_nibble_groups(
      parts, TensorType::SCALED_FP4, 16,
      [factor](const std::byte* scale, const std::byte* codes, int64_t group, std::byte* row) {
        formats::store_scaled_fp4(formats::from_e4m3(static_cast<uint8_t>(*scale)) * factor, codes,
                                  group, row);
      });
}

Tensor from_mxfp4(const Parts& parts) {
  const bool is_float = parts.scales.type == TensorType::BF16;
  require(is_float || parts.scales.type == TensorType::I16,
          "the scales of MXFP4 must be unsigned bytes or F8_E8M0");
  return from_nibble_groups(
      parts, TensorType::MXFP4, 32,
      [is_float](const std::byte* scale, const std::byte* codes, int64_t group, std::byte* row) {
        row[group * 17] =
            is_float ? static_cast<std::byte>(formats::load<uint16_t>(scale) >> 7) : *scale;
        std::copy_n(codes, 16, row + group * 17 + 1);
      });
}

Tensor from_scaled_bytes(const Parts& parts, const Conventions& conventions) {
  const Tensor& codes = parts.codes;
  const int64_t height = matrix_rows(codes), matrices = codes.row_count() / height;
  const int64_t count = element_count(parts.scales.shape);
  // With fewer axes than the codes, there is a scale for each row or each matrix.
  const int64_t across =
      parts.scales.shape.size() == codes.shape.size() ? parts.scales.row_length() : 1;
  require(count == 1 || count % (matrices * across) == 0,
          "scales of shape {} do not suit codes of shape {}", shape_text(parts.scales.shape),
          shape_text(codes.shape));
  const int64_t down = std::max<int64_t>(count / (matrices * across), 1);
  const int64_t block_rows = block_length(height, down, conventions.block_rows);
  const int64_t block_columns = block_length(codes.row_length(), across, conventions.block_columns);
  const std::optional<Tensor>& zero_points = parts.zero_points;
  if (zero_points) {
    require(element_count(zero_points->shape) == count && zero_points->row_length() % across == 0,
            "zero points of shape {} do not suit scales of shape {}",
            shape_text(zero_points->shape), shape_text(parts.scales.shape));
  }

  auto apply = [=](int64_t row, std::span<float> values) {
    const int64_t first = (row / height * down + row % height / block_rows) * across % count;
    const std::vector<float> scales = scales_from(parts.scales, first, across);
    const std::vector<float> zeros =
        zero_points ? values_from(*zero_points, first, across) : std::vector<float>(across);
    for (int64_t block = 0; !values.empty(); ++block) {
      const auto part = values.first(std::min<size_t>(block_columns, values.size()));
      for (float& value : part) value = (value - zeros[block]) * scales[block];
      values = values.subspan(part.size());
    }
  };
  return recoded(codes, {TensorType::F16, {}, std::move(apply)});
}

}  // namespace myna::packed
