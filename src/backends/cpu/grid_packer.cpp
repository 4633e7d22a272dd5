#include "backends/cpu/grid_packer.h"

#include <bit>
#include <cstring>
#include <map>
#include <vector>

#include "formats/grid/grid.h"

namespace myna::cpu {
namespace {

using formats::block_vectors;
using formats::GridSigns;

constexpr int sign_code = 8;

/// The shift of a single vector becomes the top bit of its number, in a table twice as long.
std::vector<uint32_t> entry_words(const formats::GridScheme& scheme) {
  const std::vector<uint8_t> indices = level_indices(*scheme.codebook);
  const int width = scheme.codebook->width;
  std::vector<uint32_t> words(indices.size() / width);
  for (size_t i = 0; i < indices.size(); ++i)
    words[i / width] |= uint32_t{indices[i]} << (i % 4 * 8 + i % width / 4 * 4);
  if (scheme.signs == GridSigns::VectorShift) {
    for (size_t i = 0, count = words.size(); i < count; ++i)
      words.push_back(words[i] | 0x11111111U * sign_code);
  }
  return words;
}

/// All matrices of a type share one table, so that it stays in the cache.
const std::vector<uint32_t>& entry_table(TensorType type) {
  static const auto tables = [] {
    std::map<TensorType, std::vector<uint32_t>> made;
    for (const Format* format : all_formats()) {
      if (const auto* grid = formats::grid_form(format->type))
        made[format->type] = entry_words(grid->scheme);
    }
    return made;
  }();
  return tables.at(type);
}

/// Puts bit i of a vector's signs at the low bit of the nibble that holds code i.
uint32_t sign_nibbles(unsigned signs, GridSigns kind) {
  if (kind == GridSigns::Even) signs |= (std::popcount(signs) & 1U) << 7;
  const auto spread = [](unsigned four) { return four * 0x00204081 & 0x01010101; };
  return spread(signs & 15) | spread(signs >> 4) << 4;
}

/// The fields of one row's block, with the room that `interleave` reads beyond them.
struct GridRow {
  uint8_t group_fields[block_columns / 16];
  uint8_t low_bytes[2 * block_vectors];
  uint8_t high_bits[2 * block_vectors];
  uint32_t signs[16];
};

GridRow grid_row(const formats::GridScheme& scheme, const GridLayout& grid,
                 const formats::GridFields& fields) {
  GridRow row{};
  for (int group = 0; group < block_columns / scheme.group_values; ++group) {
    const int sign = grid.signs == GridLayout::Signs::OfGroups ? fields.signs[4 * group] : 0;
    row.group_fields[group] = fields.group_scales[group] | sign * sign_code;
  }
  for (int i = 0; i < block_vectors * (grid.half_entries ? 2 : 1); ++i) {
    row.low_bytes[i] = static_cast<uint8_t>(fields.entries[i]);
    row.high_bits[i] = fields.entries[i] >> 8;
    if (scheme.signs == GridSigns::VectorShift)
      row.high_bits[i] |= fields.signs[i] << (grid.high_bits - 1);
  }
  for (int i = 0; grid.signs == GridLayout::Signs::OfValues && i < block_vectors; ++i)
    row.signs[i / 4] |= sign_nibbles(fields.signs[i], scheme.signs) << i % 4;
  return row;
}

}  // namespace

void describe_grid(const Format& format, MatrixLayout& layout) {
  const formats::GridScheme& scheme = formats::grid_form(format.type)->scheme;
  const std::vector<uint32_t>& entries = entry_table(format.type);
  GridLayout& grid = layout.grid;
  grid.entries = entries.data();
  grid.half_entries = scheme.codebook->width == 4;
  grid.high_bits = std::countr_zero(entries.size()) - 8;
  grid.signs = scheme.signs == GridSigns::GroupShift    ? GridLayout::Signs::OfGroups
               : scheme.signs == GridSigns::VectorShift ? GridLayout::Signs::None
                                                        : GridLayout::Signs::OfValues;
  const int levels = 1 << scheme.levels.index_bits;
  for (int i = 0; i < levels; ++i) {
    layout.codebook[i] = format.integers->codebook[i] + 128;
    layout.codebook[sign_code + i] = format.integers->codebook[levels + i] + 128;
  }
  const int row_bits = 16 + block_columns / scheme.group_values * 4 +
                       block_columns / scheme.codebook->width * (8 + grid.high_bits) +
                       (grid.signs == GridLayout::Signs::OfValues ? block_columns : 0);
  layout.block_bytes = row_bits * strip_rows / 8;
}

void pack_grid_block(const Format& format, const MatrixLayout& layout,
                     decltype(Kernels::interleave) interleave,
                     const std::byte* const (&rows)[strip_rows], std::byte* block) {
  const formats::GridForm& form = *formats::grid_form(format.type);
  const GridLayout& grid = layout.grid;
  GridRow unpacked[strip_rows];
  for (int row = 0; row < strip_rows; ++row, block += sizeof(uint16_t)) {
    const formats::GridFields fields = form.read(rows[row]);
    std::memcpy(block, &fields.scale, sizeof(uint16_t));
    unpacked[row] = grid_row(form.scheme, grid, fields);
  }
  const auto write = [&](const void* first_row, int fields, int bits) {
    if (bits == 0) return;
    interleave(static_cast<const std::byte*>(first_row), sizeof(GridRow), fields / 4, fields / 4,
               bits, block);
    block += fields * bits * strip_rows / 8;
  };
  write(unpacked[0].group_fields, block_columns / layout.group_values, 4);
  for (int half = 0; half < (grid.half_entries ? 2 : 1); ++half) {
    write(unpacked[0].low_bytes + half * block_vectors, block_vectors, 8);
    write(unpacked[0].high_bits + half * block_vectors, block_vectors, grid.high_bits);
  }
  if (grid.signs == GridLayout::Signs::OfValues) write(unpacked[0].signs, block_vectors, 8);
}

}  // namespace myna::cpu
