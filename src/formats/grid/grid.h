// What the grid formats share. They store several values at once as an entry of a codebook:
//
//     value = factor * scale * (2 * group_scale + 1) * level
//
// where the level is the entry's, negated (IQ2, IQ3) or shifted by one (IQ1) as a sign says.
#pragma once

#include "formats/fit.h"
#include "formats/grid/codebooks.h"

namespace myna::formats {

/// A block's 256 values are 32 vectors of 8, each with one byte of signs.
inline constexpr int vector_values = 8;
inline constexpr int block_vectors = max_block_values / vector_values;

enum class GridSigns {
  Free,         ///< Bit j negates value j.
  Even,         ///< Likewise, but bit 7 is not stored: it makes the number of negations even.
  VectorShift,  ///< 0 adds one to every level of the vector, and 1 subtracts one.
  GroupShift,   ///< Likewise, but the first vector's sign serves its whole group.
};

struct GridLevels {
  int index_bits;
  std::array<int8_t, 8> values;
};

struct GridScheme {
  const PackedCodebook* codebook;
  GridLevels levels;
  GridSigns signs;
  int group_values;
  int group_scale_bits;
  float factor;

  constexpr bool shifts() const {
    return signs == GridSigns::VectorShift || signs == GridSigns::GroupShift;
  }
};

/// One block's fields, each in a number of its own.
struct GridFields {
  uint16_t scale;
  std::array<uint16_t, 2 * block_vectors> entries;
  std::array<uint16_t, block_vectors> signs;
  std::array<uint16_t, max_block_groups> group_scales;
};

/// For a device that keeps the numbers of entries, where IntegerForm gives their values.
struct GridForm {
  GridScheme scheme;
  GridFields (*read)(const std::byte* block);
};

/// Null for the types that are no grids.
const GridForm* grid_form(TensorType type);

}  // namespace myna::formats
