// The IQ1, IQ2 and IQ3 layouts. Each goes through a block by its eight runs `s` of 32 values, and
// the four vectors `l` of each.
#include <tuple>

#include "formats/families.h"
#include "formats/grid/grid_format.h"

namespace myna::formats {
namespace {

/// Eight times the usual ones, so that their shift of an eighth is an integer too.
constexpr GridLevels iq1_levels{2, {-8, 0, 8}};
constexpr GridLevels iq2_levels{2, {8, 25, 43}};
constexpr GridLevels iq3_xxs_levels{3, {4, 12, 20, 28, 36, 44, 52, 62}};
constexpr GridLevels iq3_s_levels{3, {1, 3, 5, 7, 9, 11, 13, 15}};

constexpr Place leading_scale{0, 0, 16};

/// A word of four 7-bit signs and a 4-bit group scale.
void move_signs_and_scale(auto move, GridFields& fields, int s, int byte) {
  for (int l = 0; l < 4; ++l) move(fields.signs[4 * s + l], {byte, 7 * l, 7});
  move(fields.group_scales[s], {byte, 28, 4});
}

/// The low bytes of all entries, back to back.
template <int count>
void move_entry_bytes(auto move, GridFields& fields, int byte) {
  for (int i = 0; i < count; ++i) move(fields.entries[i], {byte + i, 0, 8});
}

/// The `width` bits above the low byte of each of a run's four entries.
void move_entry_tops(auto move, GridFields& fields, int s, int byte, int width) {
  for (int l = 0; l < 4; ++l) move(fields.entries[4 * s + l], {byte, width * l, width, 8});
}

/// A 3-bit group scale, with the group's shift above it.
void move_scale_and_shift(auto move, GridFields& fields, int s, int byte, int bit) {
  move(fields.group_scales[s], {byte, bit, 3});
  move(fields.signs[4 * s], {byte, bit + 3, 1});
}

struct Iq2XxsGrid {
  static constexpr GridScheme scheme{&iq2_xxs_codebook, iq2_levels, GridSigns::Even, 32, 4, 0.125F};
  static constexpr int bytes = 66;
  static void fields(auto move, GridFields& fields) {
    move(fields.scale, leading_scale);
    for (int s = 0; s < 8; ++s) {
      for (int l = 0; l < 4; ++l) move(fields.entries[4 * s + l], {2 + 8 * s + l, 0, 8});
      move_signs_and_scale(move, fields, s, 6 + 8 * s);
    }
  }
};

struct Iq2XsGrid {
  static constexpr GridScheme scheme{&iq2_xs_codebook, iq2_levels, GridSigns::Even, 16, 4, 0.125F};
  static constexpr int bytes = 74;
  static void fields(auto move, GridFields& fields) {
    move(fields.scale, leading_scale);
    for (int i = 0; i < block_vectors; ++i) {
      move(fields.entries[i], {2 + 2 * i, 0, 9});
      move(fields.signs[i], {2 + 2 * i, 9, 7});
    }
    for (int g = 0; g < 16; ++g) move(fields.group_scales[g], {66, 4 * g, 4});
  }
};

struct Iq2SGrid {
  static constexpr GridScheme scheme{&iq2_s_codebook, iq2_levels, GridSigns::Free, 16, 4, 0.125F};
  static constexpr int bytes = 82;
  static void fields(auto move, GridFields& fields) {
    move(fields.scale, leading_scale);
    move_entry_bytes<32>(move, fields, 2);
    for (int i = 0; i < block_vectors; ++i) move(fields.signs[i], {34 + i, 0, 8});
    for (int s = 0; s < 8; ++s) move_entry_tops(move, fields, s, 66 + s, 2);
    for (int g = 0; g < 16; ++g) move(fields.group_scales[g], {74, 4 * g, 4});
  }
};

struct Iq3XxsGrid {
  static constexpr GridScheme scheme{
      &iq3_xxs_codebook, iq3_xxs_levels, GridSigns::Even, 32, 4, 0.25F};
  static constexpr int bytes = 98;
  static void fields(auto move, GridFields& fields) {
    move(fields.scale, leading_scale);
    move_entry_bytes<64>(move, fields, 2);
    for (int s = 0; s < 8; ++s) move_signs_and_scale(move, fields, s, 66 + 4 * s);
  }
};

struct Iq3SGrid {
  static constexpr GridScheme scheme{&iq3_s_codebook, iq3_s_levels, GridSigns::Free, 32, 4, 1};
  static constexpr int bytes = 110;
  static void fields(auto move, GridFields& fields) {
    move(fields.scale, leading_scale);
    move_entry_bytes<64>(move, fields, 2);
    for (int i = 0; i < block_vectors; ++i) move(fields.signs[i], {74 + i, 0, 8});
    for (int s = 0; s < 8; ++s) {
      for (int half = 0; half < 8; ++half) move(fields.entries[8 * s + half], {66 + s, half, 1, 8});
      move(fields.group_scales[s], {106, 4 * s, 4});
    }
  }
};

struct Iq1SGrid {
  static constexpr GridScheme scheme{&iq1_s_codebook, iq1_levels, GridSigns::GroupShift, 32, 3,
                                     0.125F};
  static constexpr int bytes = 50;
  static void fields(auto move, GridFields& fields) {
    move(fields.scale, leading_scale);
    move_entry_bytes<32>(move, fields, 2);
    for (int s = 0; s < 8; ++s) {
      move_entry_tops(move, fields, s, 34 + 2 * s, 3);
      move_scale_and_shift(move, fields, s, 34 + 2 * s, 12);
    }
  }
};

struct Iq1MGrid {
  static constexpr GridScheme scheme{&iq1_s_codebook, iq1_levels, GridSigns::VectorShift, 16, 3,
                                     0.125F};
  static constexpr int bytes = 56;
  static void fields(auto move, GridFields& fields) {
    move_entry_bytes<32>(move, fields, 0);
    for (int pair = 0; pair < block_vectors / 2; ++pair) {
      for (int i = 0; i < 2; ++i) {
        move(fields.entries[2 * pair + i], {32 + pair, 4 * i, 3, 8});
        move(fields.signs[2 * pair + i], {32 + pair, 4 * i + 3, 1});
      }
    }
    // Each of four words holds four group scales and a nibble of the block's scale.
    for (int word = 0; word < 4; ++word) {
      for (int g = 0; g < 4; ++g)
        move(fields.group_scales[4 * word + g], {48 + 2 * word, 3 * g, 3});
      move(fields.scale, {48 + 2 * word, 12, 4, 4 * word});
    }
  }
};

struct Iq1XsGrid {
  static constexpr GridScheme scheme{
      &iq1_xs_codebook, iq1_levels, GridSigns::GroupShift, 32, 3, 0.125F};
  static constexpr int bytes = 46;
  static void fields(auto move, GridFields& fields) {
    move(fields.scale, leading_scale);
    move_entry_bytes<32>(move, fields, 2);
    for (int s = 0; s < 8; ++s) {
      move_entry_tops(move, fields, s, 34 + s, 2);
      move_scale_and_shift(move, fields, s, 42, 4 * s);
    }
  }
};

struct Iq1XxsGrid {
  static constexpr GridScheme scheme{
      &iq1_xxs_codebook, iq1_levels, GridSigns::GroupShift, 32, 3, 0.125F};
  static constexpr int bytes = 42;
  static void fields(auto move, GridFields& fields) {
    move(fields.scale, leading_scale);
    move_entry_bytes<32>(move, fields, 2);
    for (int s = 0; s < 8; ++s) {
      move_entry_tops(move, fields, s, 34 + s, 1);
      move_scale_and_shift(move, fields, s, 34 + s, 4);
    }
  }
};

struct Iq1XxxsGrid {
  static constexpr GridScheme scheme{
      &iq1_xxxs_codebook, iq1_levels, GridSigns::GroupShift, 32, 3, 0.125F};
  static constexpr int bytes = 38;
  static void fields(auto move, GridFields& fields) {
    move(fields.scale, leading_scale);
    move_entry_bytes<32>(move, fields, 2);
    for (int s = 0; s < 8; ++s) move_scale_and_shift(move, fields, s, 34, 4 * s);
  }
};

constexpr std::array grids{
    grid_format<Iq3SGrid>(TensorType::IQ3_S, "IQ3_S"),
    grid_format<Iq3XxsGrid>(TensorType::IQ3_XXS, "IQ3_XXS"),
    grid_format<Iq2SGrid>(TensorType::IQ2_S, "IQ2_S"),
    grid_format<Iq2XsGrid>(TensorType::IQ2_XS, "IQ2_XS"),
    grid_format<Iq2XxsGrid>(TensorType::IQ2_XXS, "IQ2_XXS"),
    grid_format<Iq1MGrid>(TensorType::IQ1_M, "IQ1_M"),
    grid_format<Iq1SGrid>(TensorType::IQ1_S, "IQ1_S"),
    grid_format<Iq1XsGrid>(TensorType::IQ1_XS, "IQ1_XS"),
    grid_format<Iq1XxsGrid>(TensorType::IQ1_XXS, "IQ1_XXS"),
    grid_format<Iq1XxxsGrid>(TensorType::IQ1_XXXS, "IQ1_XXXS"),
};

}  // namespace

std::span<const Format> grid_formats() {
  static constexpr auto formats =
      std::apply([](auto... grid) { return std::array{grid.format...}; }, grids);
  return formats;
}

const GridForm* grid_form(TensorType type) {
  for (const GridFormat& grid : grids) {
    if (grid.format.type == type) return &grid.form;
  }
  return nullptr;
}

}  // namespace myna::formats
