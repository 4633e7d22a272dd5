#include "backends/vulkan/packing.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/vulkan/context.h"
#include "formats/half.h"

namespace myna::vulkan {
namespace {

bool fits_bf16(TensorType type) {
  return type == TensorType::BF16 || type == TensorType::F8_E4M3 || type == TensorType::MXFP8;
}

/// Copies a row's bytes to its turns of `Turn` bytes in a section.
template <size_t Turn>
void interleave(const void* source, size_t turns, size_t row, std::byte* section) {
  for (size_t i = 0; i < turns; ++i) {
    std::memcpy(section + (i * tile_rows + row) * Turn,
                static_cast<const std::byte*>(source) + i * Turn, Turn);
  }
}

/// `Width` bits of each code, from bit `shift`. A word holds four neighbouring codes at the same
/// place of each byte, so that one shift and one mask give all four.
template <size_t Width>
void pack_plane(const std::vector<uint8_t>& codes, size_t shift, size_t row, std::byte* plane) {
  constexpr uint32_t mask = ((1U << Width) - 1) * 0x01010101U;
  constexpr size_t in_word = 8 / Width;
  for (size_t unit = 0; unit < codes.size() / unit_columns; ++unit) {
    uint32_t quads[8], words[Width] = {};
    std::memcpy(quads, &codes[unit * unit_columns], sizeof quads);
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      words[i / in_word] |= (quads[i] >> shift & mask) << i % in_word * Width;
    }
    std::memcpy(plane + (unit * tile_rows + row) * sizeof words, words, sizeof words);
  }
}

/// Each scale, followed by its offset if there are offsets.
template <class Entry>
void pack_factors(const std::vector<Entry>& scales, const std::vector<Entry>& offsets, size_t row,
                  std::byte* section) {
  size_t at = 0;
  const auto put = [&](Entry entry) {
    std::memcpy(section + (at / 4 * tile_rows + row) * 4 + at % 4, &entry, sizeof entry);
    at += sizeof entry;
  };
  for (size_t i = 0; i < scales.size(); ++i) {
    put(scales[i]);
    if (!offsets.empty()) put(offsets[i]);
  }
}

}  // namespace

TileLayout::TileLayout(const Format& stored, size_t row_length)
    : format(&stored), columns(row_length), units(divide_up(columns, unit_columns)) {
  const IntegerForm* form = stored.integers;
  is_bf16 = form ? form->bf16_scales : fits_bf16(stored.type);
  code_bits = form ? form->code_bits : is_bf16 || stored.type == TensorType::F16 ? 16 : 32;
  size = groups_start = scales_start = units * code_bits * 4 * tile_rows;
  if (form == nullptr) return;
  const auto section_bytes = [&](size_t values, size_t entry_bytes) {
    const size_t entries = divide_up(units * unit_columns, values) * (form->has_offsets ? 2 : 1);
    return round_up(entries * entry_bytes, 4) * tile_rows;
  };
  groups_start += section_bytes(form->scale_values, 2);
  size = groups_start + (form->group_scale_bits > 0 ? section_bytes(form->group_values, 1) : 0);
}

std::vector<Word> TileLayout::constants() const {
  const IntegerForm* form = format->integers;
  if (form == nullptr) return {columns, size, code_bits, is_bf16};
  uint32_t levels[4] = {};
  if (form->codebook) std::memcpy(levels, form->codebook, sizeof levels);
  return {columns,
          size,
          code_bits,
          is_bf16,
          form->zero_point,
          form->group_values,
          form->scale_values,
          form->group_scale_bits > 0,
          form->has_offsets,
          form->factor,
          scales_start,
          groups_start,
          form->codebook != nullptr,
          levels[0],
          levels[1],
          levels[2],
          levels[3]};
}

TilePacker::TilePacker(const TileLayout& layout) : layout_(layout) {
  const size_t padded = layout.units * unit_columns;
  const IntegerForm* form = layout.format->integers;
  if (form == nullptr) {
    values_.resize(padded);
    halves_.resize(padded);
    return;
  }
  codes_.resize(padded);
  scales_.resize(divide_up(padded, form->scale_values));
  if (form->group_scale_bits > 0) group_scales_.resize(padded / form->group_values);
  if (form->has_offsets) {
    offset_scales_.resize(scales_.size());
    group_offsets_.resize(group_scales_.size());
  }
}

void TilePacker::pack(const std::byte* rows, size_t count, std::byte* tile) {
  if (count < tile_rows) std::fill_n(tile, layout_.size, std::byte{0});
  const size_t row_bytes = layout_.format->bytes(static_cast<int64_t>(layout_.columns));
  for (size_t row = 0; row < count; ++row, rows += row_bytes) {
    layout_.format->integers ? pack_integers(rows, row, tile) : pack_floats(rows, row, tile);
  }
}

void TilePacker::note_sizes(const std::vector<uint16_t>& bf16_values) {
  if (!layout_.is_bf16) return;
  uint16_t largest = largest_bf16_;
  for (const uint16_t bits : bf16_values) largest = std::max<uint16_t>(largest, bits & 0x7fff);
  largest_bf16_ = largest;
}

int TilePacker::largest_exponent() const {
  int exponent = (largest_bf16_ >> 7) - 126;
  if (const IntegerForm* form = layout_.format->integers) {
    // Levels and group scales are bytes.
    exponent += (form->group_scale_bits > 0 ? 14 : 7) + std::ilogb(form->factor);
  }
  return std::max(exponent, least_exponent);
}

void TilePacker::pack_floats(const std::byte* source, size_t row, std::byte* tile) {
  const Format& format = *layout_.format;
  if (format.type == TensorType::F16 || format.type == TensorType::BF16) {
    std::memcpy(halves_.data(), source, 2 * layout_.columns);
  } else {
    format.decode(source, static_cast<int64_t>(layout_.columns), values_.data());
    if (layout_.is_bf16) std::transform(values_.begin(), values_.end(), halves_.begin(), to_bf16);
  }
  note_sizes(halves_);
  const void* codes = layout_.code_bits == 16 ? static_cast<void*>(halves_.data()) : values_.data();
  interleave<16>(codes, layout_.units * layout_.code_bits / 4, row, tile);
}

void TilePacker::pack_integers(const std::byte* source, size_t row, std::byte* tile) {
  layout_.format->integers->unpack(source, static_cast<int64_t>(layout_.columns),
                                   {codes_.data(), scales_.data(), offset_scales_.data(),
                                    group_scales_.data(), group_offsets_.data()});
  note_sizes(scales_);
  const size_t bits = layout_.code_bits, bytes_for_bit = layout_.units * 4 * tile_rows;
  if (bits == 8) interleave<16>(codes_.data(), 2 * layout_.units, row, tile);
  if ((bits & 4) != 0) pack_plane<4>(codes_, 0, row, tile);
  if ((bits & 2) != 0) pack_plane<2>(codes_, bits & 4, row, tile + (bits & 4) * bytes_for_bit);
  if ((bits & 1) != 0) pack_plane<1>(codes_, bits & 6, row, tile + (bits & 6) * bytes_for_bit);
  pack_factors(scales_, offset_scales_, row, tile + layout_.scales_start);
  pack_factors(group_scales_, group_offsets_, row, tile + layout_.groups_start);
}

}  // namespace myna::vulkan
