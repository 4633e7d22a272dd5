#include "backends/cpu/strip_packer.h"

#include <algorithm>
#include <cstring>

namespace myna::cpu {
namespace {

using Kind = MatrixLayout::Kind;

constexpr int most_groups = block_columns / 16;

/// One block of each row of a strip, with the room that `interleave` reads beyond them.
struct UnpackedBlock {
  alignas(64) uint8_t codes[strip_rows][block_columns];
  alignas(64) int8_t group_fields[strip_rows][64];
  uint16_t scales[2][strip_rows][most_groups];
};

int level_of(const IntegerForm& form, int code) {
  return form.codebook != nullptr ? form.codebook[code] : code - form.zero_point;
}

/// Small floats, and their products with powers of two.
bool fits_bf16(TensorType type) {
  return type == TensorType::BF16 || type == TensorType::F8_E4M3 || type == TensorType::MXFP8;
}

/// Keeps the high half of each float, in place.
void narrow_to_bf16(std::byte* values, int count) {
  for (int i = 0; i < count; ++i) std::memcpy(values + 2 * i, values + 4 * i + 2, 2);
}

}  // namespace

StripPacker::StripPacker(const Kernels& kernels, TensorType type, int columns)
    : format_(&format_of(type)), interleave_(kernels.interleave) {
  layout_.columns = columns;
  layout_.uses_amx = kernels.has_amx;
  if (format_->integers != nullptr && choose_integer_layout(kernels)) return;
  // 16-bit columns are stored in pairs.
  layout_.kind = columns % 2 != 0          ? Kind::F32
                 : type == TensorType::F16 ? Kind::F16
                 : fits_bf16(type)         ? Kind::BF16
                                           : Kind::F32;
  layout_.strip_bytes =
      static_cast<size_t>(columns) * strip_rows * (layout_.kind == Kind::F32 ? 4 : 2);
}

bool StripPacker::choose_integer_layout(const Kernels& kernels) {
  const IntegerForm& form = *format_->integers;
  layout_.kind = Kind::Integer;
  layout_.code_bits = form.code_bits;
  layout_.has_codebook = form.codebook != nullptr;
  layout_.zero_point = layout_.has_codebook ? 128 : form.zero_point;
  layout_.group_values = form.group_values;
  layout_.scale_values = form.scale_values;
  layout_.has_offsets = form.has_offsets;
  layout_.bf16_scales = form.bf16_scales;
  layout_.factor = form.factor;
  for (int code = 0; layout_.has_codebook && code < 16; ++code)
    layout_.codebook[code] = level_of(form, code) + 128;
  // A plane of two bits needs 16 fields to fill its bytes.
  const int fields = block_columns / form.group_values * (form.has_offsets ? 2 : 1);
  layout_.group_scale_bits = form.group_scale_bits == 6 && fields < 16 ? 8 : form.group_scale_bits;

  while (layout_.has_codebook && layout_.code_bits < 4 && !kernels.find_matrix_kernel(layout_)) {
    ++layout_.code_bits;
  }
  if (kernels.find_matrix_kernel(layout_) == nullptr) {
    if (form.has_offsets) return false;
    widens_codes_ = true;
    layout_.code_bits = 8;
    layout_.zero_point = 128;
    layout_.has_codebook = false;
  }
  const auto bytes_of = [&](int columns) {
    return header_bytes(columns) + columns * strip_rows * layout_.code_bits / 8;
  };
  const int rest = layout_.columns % block_columns;
  layout_.block_bytes = bytes_of(block_columns);
  layout_.strip_bytes = static_cast<size_t>(layout_.columns / block_columns) * layout_.block_bytes +
                        (rest == 0 ? 0 : bytes_of(rest));
  return true;
}

int StripPacker::header_bytes(int columns) const {
  const int bits = columns / layout_.scale_values * 16 +
                   columns / layout_.group_values * layout_.group_scale_bits;
  return bits * (layout_.has_offsets ? 2 : 1) * strip_rows / 8;
}

void StripPacker::pack(const std::byte* rows, int count, std::byte* strip, Scratch& scratch) const {
  if (layout_.kind != Kind::Integer) return pack_floats(rows, count, strip, scratch);
  for (int first = 0; first < layout_.columns;
       first += block_columns, strip += layout_.block_bytes) {
    pack_integer_block(rows + format_->bytes(first), count,
                       std::min(block_columns, layout_.columns - first), strip);
  }
}

void StripPacker::pack_floats(const std::byte* rows, int count, std::byte* strip,
                              Scratch& scratch) const {
  const size_t row_bytes = layout_.strip_bytes / strip_rows;
  const int steps = static_cast<int>(row_bytes / 4);
  const bool as_stored = layout_.kind == Kind::F32 ? format_->type == TensorType::F32
                                                   : format_->bytes(layout_.columns) == row_bytes;
  const int bits = layout_.kind == Kind::F16 ? 16 : 8;
  if (as_stored && count == strip_rows && row_bytes % 64 == 0)
    return interleave_(rows, row_bytes, steps, 1, bits, strip);

  scratch.unpacked_rows.resize(layout_.strip_bytes + row_bytes + 64);
  for (int row = 0; row < strip_rows; ++row) {
    const std::byte* from = rows + std::min(row, count - 1) * format_->bytes(layout_.columns);
    std::byte* to = scratch.unpacked_rows.data() + row * row_bytes;
    if (as_stored) {
      std::memcpy(to, from, row_bytes);
    } else {
      format_->decode(from, layout_.columns, reinterpret_cast<float*>(to));
      if (layout_.kind == Kind::BF16) narrow_to_bf16(to, layout_.columns);
    }
  }
  interleave_(scratch.unpacked_rows.data(), row_bytes, steps, 1, bits, strip);
}

void StripPacker::pack_integer_block(const std::byte* rows, int count, int columns,
                                     std::byte* block) const {
  const IntegerForm& form = *format_->integers;
  const int groups = columns / form.group_values;
  const int parts = form.has_offsets ? 2 : 1;
  const size_t row_bytes = format_->bytes(layout_.columns);
  UnpackedBlock unpacked;
  for (int row = 0; row < strip_rows; ++row) {
    uint8_t* codes = unpacked.codes[row];
    form.unpack(rows + std::min(row, count - 1) * row_bytes, columns,
                {codes, unpacked.scales[0][row], unpacked.scales[1][row],
                 unpacked.group_fields[row], unpacked.group_fields[row] + groups});
    for (int i = 0; widens_codes_ && i < columns; ++i) codes[i] = level_of(form, codes[i]) + 128;
  }

  std::byte* out = block;
  for (int part = 0; part < parts; ++part) {
    for (int i = 0; i < columns / form.scale_values; ++i) {
      for (int row = 0; row < strip_rows; ++row, out += 2)
        std::memcpy(out, &unpacked.scales[part][row][i], 2);
    }
  }
  if (layout_.group_scale_bits != 0) {
    const int steps = groups * parts / 4;
    interleave_(reinterpret_cast<const std::byte*>(unpacked.group_fields),
                sizeof unpacked.group_fields[0], steps, steps, layout_.group_scale_bits, out);
  }
  interleave_(reinterpret_cast<const std::byte*>(unpacked.codes), block_columns, columns / 4,
              run_columns / 4, layout_.code_bits, block + header_bytes(columns));
}

}  // namespace myna::cpu
