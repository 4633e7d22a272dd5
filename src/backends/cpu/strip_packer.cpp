#include "backends/cpu/strip_packer.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/grid_packer.h"
#include "formats/grid/grid.h"
#include "formats/small_float.h"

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

bool is_e4m3(TensorType type) { return type == TensorType::F8_E4M3 || type == TensorType::MXFP8; }

/// Whether a block has no room beside its codes but for one scale, which all its groups share.
bool has_one_scale(const Format& format) {
  return format.block_bytes * 8 <= format.block_values * format.integers->code_bits + 16;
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
  layout_.streams = kernels.streams;
  if (format_->integers != nullptr && choose_integer_layout(kernels)) return;
  if (is_e4m3(type) && columns % run_columns == 0) {
    layout_.kind = Kind::E4M3;
    layout_.block_bytes = e4m3_run_bytes;
    layout_.strip_bytes = static_cast<size_t>(columns / run_columns) * e4m3_run_bytes;
    return;
  }
  const bool fits_bf16 = type == TensorType::BF16 || is_e4m3(type);
  // 16-bit columns are stored in pairs.
  layout_.kind = columns % 2 != 0          ? Kind::F32
                 : type == TensorType::F16 ? Kind::F16
                 : fits_bf16               ? Kind::BF16
                                           : Kind::F32;
  layout_.strip_bytes =
      static_cast<size_t>(columns) * strip_rows * (layout_.kind == Kind::F32 ? 4 : 2);
}

bool StripPacker::choose_integer_layout(const Kernels& kernels) {
  const IntegerForm& form = *format_->integers;
  layout_.kind = Kind::Integer;
  const bool is_grid = formats::grid_form(format_->type) != nullptr;
  layout_.code_bits = is_grid ? 4 : form.code_bits;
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

  if (has_one_scale(*format_) && !is_grid) {
    layout_.scale_values = format_->block_values;
    layout_.group_scale_bits = 0;
  }

  if (kernels.find_matrix_kernel(layout_) == nullptr) {
    if (form.has_offsets) return false;
    widens_codes_ = true;
    layout_.code_bits = 8;
    layout_.zero_point = 128;
    layout_.has_codebook = false;
  }
  layout_.input_form =
      layout_.code_bits == 8 || layout_.has_codebook ? kernels.byte_input_form : InputForm::Runs;
  const auto bytes_of = [&](int columns) {
    return header_bytes(columns) + columns * strip_rows * layout_.code_bits / 8;
  };
  const int rest = layout_.columns % block_columns;
  layout_.block_bytes = bytes_of(block_columns);
  if (is_grid && !widens_codes_) describe_grid(*format_, layout_);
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
  if (layout_.block_bytes == 0) return pack_floats(rows, count, strip, scratch);
  const int columns = layout_.kind == Kind::E4M3 ? run_columns : block_columns;
  const size_t row_bytes = format_->bytes(layout_.columns);
  for (int first = 0; first < layout_.columns; first += columns, strip += layout_.block_bytes) {
    const std::byte* start = rows + format_->bytes(first);
    const std::byte* starts[strip_rows];
    for (int row = 0; row < strip_rows; ++row)
      starts[row] = start + std::min(row, count - 1) * row_bytes;
    if (layout_.kind == Kind::E4M3) {
      pack_e4m3_run(starts, strip);
    } else if (layout_.grid.entries != nullptr) {
      pack_grid_block(*format_, layout_, interleave_, starts, strip);
    } else {
      pack_integer_block(starts, std::min(columns, layout_.columns - first), strip);
    }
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

void StripPacker::pack_e4m3_run(BlockRows& rows, std::byte* run) const {
  const bool has_scale = format_->type == TensorType::MXFP8;
  std::byte codes[strip_rows][64];
  for (int row = 0; row < strip_rows; ++row, run += sizeof(uint16_t)) {
    std::memcpy(codes[row], rows[row] + (has_scale ? 1 : 0), run_columns);
    // Kernels do not look for the code of NaN, so the scale stands for it.
    bool has_nan = false;
    for (int i = 0; i < run_columns; ++i)
      has_nan |= (codes[row][i] | std::byte{0x80}) == ~std::byte{};
    const uint8_t exponent = has_nan ? 255 : has_scale ? static_cast<uint8_t>(rows[row][0]) : 127;
    const uint16_t scale = formats::e8m0_as_bf16(exponent);
    std::memcpy(run, &scale, sizeof scale);
  }
  interleave_(codes[0], sizeof codes[0], run_columns / 4, 1, 16, run);
}

void StripPacker::pack_integer_block(BlockRows& rows, int columns, std::byte* block) const {
  const IntegerForm& form = *format_->integers;
  const int groups = columns / form.group_values;
  const int parts = form.has_offsets ? 2 : 1;
  UnpackedBlock unpacked;
  for (int row = 0; row < strip_rows; ++row) {
    uint8_t* codes = unpacked.codes[row];
    form.unpack(rows[row], columns,
                {codes, unpacked.scales[0][row], unpacked.scales[1][row],
                 unpacked.group_fields[row], unpacked.group_fields[row] + groups});
    for (int i = 0; widens_codes_ && i < columns; ++i) codes[i] = level_of(form, codes[i]) + 128;
  }

  std::byte* out = block;
  for (int part = 0; part < parts; ++part) {
    for (int i = 0; i < columns / layout_.scale_values; ++i) {
      const int index = i * layout_.scale_values / form.scale_values;
      for (int row = 0; row < strip_rows; ++row, out += 2)
        std::memcpy(out, &unpacked.scales[part][row][index], 2);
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
