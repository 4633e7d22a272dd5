// Makes a whole Format from a grid layout, which lists its fields once for reading and writing:
//
//     static constexpr GridScheme scheme;
//     static constexpr int bytes;
//     static void fields(auto move, GridFields& fields);   // calls move(number, Place) for each
#pragma once

#include "formats/grid/fit.h"
#include "formats/integer_format.h"

namespace myna::formats {

/// Bits `shift` to `shift + width` of a number lie `bit` bits after the start of `byte`.
struct Place {
  int byte;
  int bit;
  int width;
  int shift = 0;
};

struct PlaceReader {
  const uint8_t* block;

  [[gnu::always_inline]] void operator()(uint16_t& number, Place place) const {
    const uint8_t* at = block + place.byte + place.bit / 8;
    const int word = place.bit % 8 + place.width > 8 ? load<uint16_t>(at) : *at;
    const int bits = word >> place.bit % 8 & ((1 << place.width) - 1);
    number = (place.shift == 0 ? 0 : number) | bits << place.shift;
  }
};

struct PlaceWriter {
  uint8_t* block;

  void operator()(uint16_t number, Place place) const {
    uint8_t* at = block + place.byte + place.bit / 8;
    const int word = (number >> place.shift & ((1 << place.width) - 1)) << place.bit % 8;
    at[0] |= word;
    if (word > 0xff) at[1] |= word >> 8;
  }
};

/// The levels of the IntegerForm, whose code is a level's index with the sign above it.
constexpr std::array<int8_t, 16> signed_levels(const GridScheme& scheme) {
  std::array<int8_t, 16> levels{};
  const int count = 1 << scheme.levels.index_bits;
  for (int i = 0; i < count; ++i) {
    const int8_t level = scheme.levels.values[i];
    levels[i] = scheme.shifts() ? level + 1 : level;
    levels[count + i] = scheme.shifts() ? level - 1 : -level;
  }
  return levels;
}

template <class Grid>
struct GridLayout {
  static constexpr GridScheme scheme = Grid::scheme;
  /// As l - 1 = -(-l + 1), a shift that a whole group shares can go into the sign of its scale.
  static constexpr bool mirrors = scheme.signs == GridSigns::GroupShift;
  static constexpr std::array<int8_t, 16> levels = signed_levels(scheme);
  static constexpr BlockSize size{max_block_values, Grid::bytes};
  static constexpr IntegerForm form{.code_bits = scheme.levels.index_bits + (mirrors ? 0 : 1),
                                    .zero_point = 0,
                                    .group_values = scheme.group_values,
                                    .scale_values = size.values,
                                    .group_scale_bits = 8,
                                    .codebook = levels.data(),
                                    .factor = scheme.factor};

  /// A vector's codes from the indices of its levels, a byte each.
  static uint64_t vector_codes(uint64_t indices, const GridFields& fields, int vector) {
    constexpr uint64_t ones = 0x0101010101010101;
    unsigned signs = fields.signs[mirrors ? vector / 4 * 4 : vector];
    if constexpr (mirrors) return signs ? 2 * ones - indices : indices;
    if constexpr (scheme.signs == GridSigns::Even) signs |= __builtin_parity(signs) << 7;
    return indices | (scheme.shifts() ? ones * signs : spread_bits(signs))
                         << scheme.levels.index_bits;
  }

  static uint64_t vector_indices(const uint8_t* codebook, const GridFields& fields, int vector) {
    if (scheme.codebook->width == 8) return load<uint64_t>(codebook + 8 * fields.entries[vector]);
    return load<uint32_t>(codebook + 4 * fields.entries[2 * vector]) |
           uint64_t{load<uint32_t>(codebook + 4 * fields.entries[2 * vector + 1])} << 32;
  }

  static GridFields read(const std::byte* block) {
    GridFields fields;
    Grid::fields(PlaceReader{reinterpret_cast<const uint8_t*>(block)}, fields);
    return fields;
  }

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    static const std::vector<uint8_t> indices = level_indices(*scheme.codebook);
    const uint8_t* codebook = indices.data();
    GridFields fields;
    Grid::fields(PlaceReader{block}, fields);
    uint8_t* codes = run.codes;
    for (int i = 0; i < block_vectors; ++i) {
      store(codes + i * vector_values,
            vector_codes(vector_indices(codebook, fields, i), fields, i));
    }
    for (int i = 0; i < size.values / scheme.group_values; ++i) {
      const int odd = 2 * fields.group_scales[i] + 1;
      run.group_scales[i] = mirrors && fields.signs[4 * i] ? -odd : odd;
    }
    run.scales[0] = fields.scale;
  }

  static void encode(const float* values, const float* importance, int64_t count,
                     std::byte* blocks) {
    static const GridFitter fitter(scheme);
    for (int64_t i = 0; i < count; i += size.values, blocks += size.bytes) {
      GridFields fields =
          fitter.fit({values + i, importance ? importance + i : nullptr, size.values});
      std::fill_n(blocks, size.bytes, std::byte{0});
      Grid::fields(PlaceWriter{reinterpret_cast<uint8_t*>(blocks)}, fields);
    }
  }
};

struct GridFormat {
  Format format;
  GridForm form;
};

template <class Grid>
constexpr GridFormat grid_format(TensorType type, std::string_view name) {
  Format format = integer_format<GridLayout<Grid>>(type, name);
  format.encode = GridLayout<Grid>::encode;
  return {format, {Grid::scheme, GridLayout<Grid>::read}};
}

}  // namespace myna::formats
