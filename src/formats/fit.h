// Choosing the codes and scales that give a block the least weighted squared error.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "formats/tensor_type.h"

namespace myna::formats {

inline constexpr int max_block_values = 256;
inline constexpr int max_block_groups = 16;

struct BlockValues {
  const float* values;
  const float* importance;  ///< May be null.
  int count;
};

using BlockWeights = std::array<float, max_block_values>;

/// The cost of an error in each value: its importance, raised for large values.
BlockWeights error_weights(const BlockValues& input);

/// The value of greatest magnitude, with its sign.
float extreme_value(const float* values, int count);

/// The nearest integer in a range; `lowest` for NaN.
inline float round_within(float value, float lowest, float highest) {
  constexpr float integer_spacing = 0x1.8p23F;  // Floats this large have no fraction.
  value = value > lowest ? value : lowest;
  value = value < highest ? value : highest;
  return value + integer_spacing - integer_spacing;
}

inline float reciprocal_or_zero(float value) { return std::isnormal(value) ? 1 / value : 0; }

/// As `to_f16`, but a scale that is too large stays finite.
uint16_t scale_to_f16(float scale);

/// What a layout can store, where that is less than its IntegerForm implies.
struct FitLimits {
  int signed_group_scale_bits = 8;
};

/// Values that share one scale, with the weights of their errors.
struct Group {
  const float* values;
  const float* weights;
  int count;
};

/// value = scale * level - offset
struct Line {
  float scale = 0;
  float offset = 0;
};

class BlockFitter {
 public:
  BlockFitter(const IntegerForm& form, FitLimits limits);

  /// For forms whose scales are F16.
  void fit(const BlockValues& input, const IntegerRun& run) const;

  /// The error when each value takes its nearest level on the line.
  float error(const Group& group, Line line) const;
  void choose_codes(const Group& group, Line line, uint8_t* codes) const;

 private:
  using Levels = std::array<float, 32>;

  Levels nearest_levels(const Group& group, Line line) const;
  Line fit_scale(const Group& group) const;
  Line fit_scale_and_offset(const Group& group) const;
  void fit_group_scales(const Group* groups, const Line* lines, const IntegerRun& run) const;

  IntegerForm form_;
  FitLimits limits_;
  float lowest_level_;
  float highest_level_;
  /// For a codebook: the code nearest to every level from n / 2 - 128 to half a unit more.
  std::array<uint8_t, 512> nearest_code_{};
};

}  // namespace myna::formats
