// The one layout in which all matrices but F32 ones are kept on the device.
//
// A matrix is [tile of 16 rows][block of 256 columns], padded with zeros. A warp reads a block in
// units of 512 bytes, 16 to a lane, and finds there the very values that the tensor cores want from
// that lane. With g = lane / 4 and t = lane % 4, each step of 16 columns takes four pairs from it:
//
//     row g, columns 2t and 2t + 1;  row g + 8, the same;  then both again 8 columns on
//
// The codes are followed by a record for each lane, with the scales of rows g and g + 8 in quarter
// t of the block, and then, where those are bytes, by the F16 factors of each pair of rows.
#pragma once

#include "backends/cuda/kernels/launch.h"

namespace myna::cuda {

inline constexpr int tile_rows = 16;
inline constexpr int block_columns = 256;
inline constexpr int unit_bytes = 512;

/// A pair's two codes lie 16 bits apart, so that one mask turns them into two F16s.
enum class Codes : uint8_t {
  Nibbles,   ///< A word a step: its pairs from bits 0, 4, 8 and 12.
  Twos,      ///< As Nibbles, but a word has two steps, the second two bits up.
  Fives,     ///< As Nibbles, then a word a quarter whose nibbles hold the top bits of its steps.
  Codebook,  ///< A word a step: nibbles 0 and 2 are a pair, then 1 and 3, 4 and 6, 5 and 7.
  /// As Codebook, but a quarter's last word is spread over the top bits of its other three. Those
  /// of the last quarter are the last words of the three units.
  Threes,
  Bytes,   ///< Two words a step: their pairs from bits 0 and 8.
  Sixes,   ///< As Bytes, but each fourth word is spread over the top bits of the three before it.
  Floats,  ///< As Bytes, of E4M3 values. Kernels read each as the F16 that is 1/256 of it.
  Halves,  ///< F16 values, without scales.
};

/// This is also the bits of a code.
MYNA_ANYWHERE constexpr int units_in_block(Codes codes) {
  switch (codes) {
    case Codes::Twos: return 2;
    case Codes::Threes: return 3;
    case Codes::Fives: return 5;
    case Codes::Sixes: return 6;
    case Codes::Bytes:
    case Codes::Floats: return 8;
    case Codes::Halves: return 16;
    default: return 4;
  }
}

/// Whether the codes of row g + 8 are decoded where they lie, four bits up.
MYNA_ANYWHERE constexpr bool raises_lower_row(Codes codes) {
  return codes == Codes::Nibbles || codes == Codes::Twos || codes == Codes::Fives;
}

/// Each kind of codes has its own loop in every kernel, and these have their kind of scales
/// compiled in as well. They are the only encodings of Sixes and of Bytes.
enum class Usual : uint8_t { No, Q4K, Q6K, Q8 };

/// A record lists its scales and then its offsets; each list alternates between the two rows.
struct Encoding {
  Codes codes = Codes::Halves;
  bool groups_of_16 = false;  ///< Otherwise of 32.
  bool byte_scales = false;   ///< Stored plus 128. Otherwise 16-bit floats.
  bool has_offsets = false;
  bool bf16_scales = false;
  Usual usual = Usual::No;
  uint8_t record_bytes = 0;  ///< 0, 8 or 16.
  int block_bytes = units_in_block(Codes::Halves) * unit_bytes;
  float zero_point = 0;
  float factor = 1;  ///< Of every value.
  /// Kernels read a code as a subnormal F16, code * 2^-24, which spares them a conversion. They
  /// multiply scales by this power of two, which takes the largest close to the top of F16's range.
  float boost = 0x1p24F;
  uint32_t levels[4] = {};  ///< The codebook, plus 128.

  bool operator==(const Encoding&) const = default;

  /// What a product with the decoded F16s must be multiplied by.
  MYNA_ANYWHERE float correction() const { return factor * 0x1p24F / boost; }
  MYNA_ANYWHERE int records_offset() const { return units_in_block(codes) * unit_bytes; }
  /// What the values of a group are lowered by.
  MYNA_ANYWHERE float lowering(float scale, float offset) const {
    if (!has_offsets) return scale * zero_point;
    return usual == Usual::Q4K ? offset : scale * zero_point + offset;
  }
};

/// One matrix, or a stack of them.
struct Matrix {
  const std::byte* data = nullptr;
  const float* floats = nullptr;  ///< In place of `data`: plain F32 rows.
  int rows = 0;
  int columns = 0;
  int count = 1;
  Encoding encoding;

  MYNA_ANYWHERE int tiles() const { return divide_up(rows, tile_rows); }
  MYNA_ANYWHERE int blocks() const { return divide_up(columns, block_columns); }
  MYNA_ANYWHERE int64_t tile_bytes() const { return int64_t{blocks()} * encoding.block_bytes; }
  MYNA_ANYWHERE const std::byte* tile(int member, int index) const {
    return data + (int64_t{member} * tiles() + index) * tile_bytes();
  }
  /// Of one matrix of a stack.
  int64_t bytes() const { return floats ? int64_t{rows} * columns * 4 : tiles() * tile_bytes(); }
};

/// A matrix with its bias, which may be null.
struct Projection {
  Matrix matrix;
  const float* bias = nullptr;

  MYNA_ANYWHERE const float* bias_of(int member) const {
    return bias ? bias + int64_t{member} * matrix.rows : nullptr;
  }
};

}  // namespace myna::cuda
