// Each group's line is found by trying several ways to lay the levels over its values, and solving
// least squares for each. Lines are then rounded to what the format can store.
#include "formats/fit.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/half.h"

namespace myna::formats {
namespace {

/// The weighted sums that least squares needs, of levels l and values x.
struct Moments {
  double l, ll, xl;
};

Moments level_moments(const Group& group, const float* levels) {
  float l = 0, ll = 0, xl = 0;
#pragma omp simd reduction(+ : l, ll, xl)
  for (int i = 0; i < group.count; ++i) {
    const float weighted = group.weights[i] * levels[i];
    l += weighted;
    ll += weighted * levels[i];
    xl += weighted * group.values[i];
  }
  return {l, ll, xl};
}

int half_step_index(float level) {
  return static_cast<int>(round_within(2 * level + 255.5F, 0, 511));
}

}  // namespace

BlockWeights error_weights(const BlockValues& input) {
  float energy = 0;
#pragma omp simd reduction(+ : energy)
  for (int i = 0; i < input.count; ++i) energy += input.values[i] * input.values[i];
  const float floor = 2 * energy / input.count;
  BlockWeights weights;
  for (int i = 0; i < input.count; ++i) {
    weights[i] = std::sqrt(floor + input.values[i] * input.values[i]);
  }
  if (!input.importance) return weights;
  // A column that calibration never reached must still come out near its value.
  const float largest = *std::max_element(input.importance, input.importance + input.count);
  for (int i = 0; largest > 0 && i < input.count; ++i) {
    weights[i] *= input.importance[i] / largest + 1e-9F;
  }
  return weights;
}

float extreme_value(const float* values, int count) {
  float lowest = 0, highest = 0;
#pragma omp simd reduction(min : lowest) reduction(max : highest)
  for (int i = 0; i < count; ++i) {
    lowest = values[i] < lowest ? values[i] : lowest;
    highest = values[i] > highest ? values[i] : highest;
  }
  return -lowest > highest ? lowest : highest;
}

uint16_t scale_to_f16(float scale) { return to_f16(std::clamp(scale, -65504.F, 65504.F)); }

BlockFitter::BlockFitter(const IntegerForm& form, FitLimits limits)
    : form_(form),
      limits_(limits),
      lowest_level_(-form.zero_point),
      highest_level_((1 << form.code_bits) - 1 - form.zero_point) {
  if (!form.codebook) return;
  lowest_level_ = *std::min_element(form.codebook, form.codebook + 16);
  highest_level_ = *std::max_element(form.codebook, form.codebook + 16);
  for (size_t step = 0; step < nearest_code_.size(); ++step) {
    const float level = step / 2.F - 127.75F;
    const auto nearer = [&](int a, int b) { return std::abs(a - level) < std::abs(b - level); };
    nearest_code_[step] =
        std::min_element(form.codebook, form.codebook + 16, nearer) - form.codebook;
  }
}

BlockFitter::Levels BlockFitter::nearest_levels(const Group& group, Line line) const {
  const float inverse = reciprocal_or_zero(line.scale);
  Levels levels;
  if (form_.codebook) {
    std::array<int, 32> steps;
    for (int i = 0; i < group.count; ++i) steps[i] = half_step_index(group.values[i] * inverse);
    for (int i = 0; i < group.count; ++i) levels[i] = form_.codebook[nearest_code_[steps[i]]];
    return levels;
  }
  for (int i = 0; i < group.count; ++i) {
    levels[i] =
        round_within((group.values[i] + line.offset) * inverse, lowest_level_, highest_level_);
  }
  return levels;
}

float BlockFitter::error(const Group& group, Line line) const {
  const Levels levels = nearest_levels(group, line);
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int i = 0; i < group.count; ++i) {
    const float difference = line.scale * levels[i] - line.offset - group.values[i];
    sum += group.weights[i] * difference * difference;
  }
  return sum;
}

void BlockFitter::choose_codes(const Group& group, Line line, uint8_t* codes) const {
  const Levels levels = nearest_levels(group, line);
  for (int i = 0; i < group.count; ++i) {
    codes[i] = form_.codebook ? nearest_code_[half_step_index(levels[i] + 0.25F)]
                              : static_cast<int>(levels[i]) + form_.zero_point;
  }
}

Line BlockFitter::fit_scale(const Group& group) const {
  const float extreme = extreme_value(group.values, group.count);
  const float step = (highest_level_ - lowest_level_) / (1 << std::max(form_.code_bits, 3)) / 6;
  Line best{extreme / lowest_level_};
  double best_gain = 0;
  // The levels are lopsided, so either end may suit the extreme value.
  for (const float end : {lowest_level_, highest_level_}) {
    for (int trial = -6; trial <= 6; ++trial) {
      const Line line{extreme / (end + trial * step)};
      const Moments sums = level_moments(group, nearest_levels(group, line).data());
      if (sums.xl * sums.xl > best_gain * sums.ll) {
        best.scale = sums.xl / sums.ll;
        best_gain = best.scale * sums.xl;
      }
    }
  }
  return best;
}

Line BlockFitter::fit_scale_and_offset(const Group& group) const {
  // Group offsets are unsigned, so their lines cannot start above zero.
  const bool starts_below_zero = form_.group_scale_bits != 0;
  const auto [low, high] = std::minmax_element(group.values, group.values + group.count);
  const float start = starts_below_zero ? std::min(*low, 0.F) : *low;
  double weight = 0, x = 0;
  for (int i = 0; i < group.count; ++i) {
    weight += group.weights[i];
    x += group.weights[i] * group.values[i];
  }
  Line best{(*high - start) / highest_level_, -start};
  float best_error = error(group, best);
  const auto improve_from = [&](Line line) {
    const Moments sums = level_moments(group, nearest_levels(group, line).data());
    const double determinant = weight * sums.ll - sums.l * sums.l;
    if (!(determinant > 0)) return;
    line.scale = (weight * sums.xl - sums.l * x) / determinant;
    line.offset = (line.scale * sums.l - x) / weight;
    if (starts_below_zero && line.offset < 0) line = {static_cast<float>(sums.xl / sums.ll), 0};
    const float line_error = error(group, line);
    if (line_error < best_error) {
      best = line;
      best_error = line_error;
    }
  };
  for (int trial = -5; trial <= 5; ++trial) {
    const float scale = (*high - start) / (highest_level_ + 0.2F * trial);
    improve_from({scale, -start});
    improve_from({scale, scale * highest_level_ - *high});
  }
  improve_from(best);
  return best;
}

void BlockFitter::fit_group_scales(const Group* groups, const Line* lines,
                                   const IntegerRun& run) const {
  const int count = form_.scale_values / form_.group_values;
  const bool is_signed = form_.group_scale_bits == 8;
  const float lowest = is_signed ? -(1 << (limits_.signed_group_scale_bits - 1)) : 0;
  const float highest = is_signed ? -lowest - 1 : (1 << form_.group_scale_bits) - 1;
  Line extreme;
  for (int i = 0; i < count; ++i) {
    if (std::abs(lines[i].scale) > std::abs(extreme.scale)) extreme.scale = lines[i].scale;
    extreme.offset = std::max(extreme.offset, lines[i].offset);
  }
  run.scales[0] = scale_to_f16(extreme.scale / (is_signed ? lowest : highest));
  run.offset_scales[0] = scale_to_f16(extreme.offset / highest);
  const Line unit{from_f16(run.scales[0]), from_f16(run.offset_scales[0])};

  // Where a few columns matter most, a scale some way off may put just those on levels. With no
  // offset to search as well, there is time to look for it.
  const int scale_reach = is_signed ? std::max(static_cast<int>(highest) / 8, 1) : 1;
  const int offset_reach = form_.has_offsets ? 1 : 0;
  for (int i = 0; i < count; ++i) {
    const float exact_scale = lines[i].scale * reciprocal_or_zero(unit.scale);
    const float exact_offset = lines[i].offset * reciprocal_or_zero(unit.offset);
    float best_error = std::numeric_limits<float>::infinity();
    run.group_scales[i] = run.group_offsets[i] = 0;
    for (int scale_step = -scale_reach; scale_step <= scale_reach; ++scale_step) {
      for (int offset_step = -offset_reach; offset_step <= offset_reach; ++offset_step) {
        const float scale = round_within(exact_scale + scale_step, lowest, highest);
        const float offset = round_within(exact_offset + offset_step, 0, highest);
        const float trial_error = error(groups[i], {unit.scale * scale, unit.offset * offset});
        if (!(trial_error < best_error)) continue;
        best_error = trial_error;
        run.group_scales[i] = static_cast<int8_t>(scale);
        run.group_offsets[i] = static_cast<int8_t>(offset);
      }
    }
    choose_codes(groups[i], {unit.scale * run.group_scales[i], unit.offset * run.group_offsets[i]},
                 run.codes + i * form_.group_values);
  }
}

void BlockFitter::fit(const BlockValues& input, const IntegerRun& run) const {
  const BlockWeights weights = error_weights(input);
  const int length = form_.group_values;
  std::array<Group, max_block_groups> groups{};
  std::array<Line, max_block_groups> lines;
  for (int i = 0; i < input.count / length; ++i) {
    groups[i] = {input.values + i * length, weights.data() + i * length, length};
    lines[i] = form_.has_offsets ? fit_scale_and_offset(groups[i]) : fit_scale(groups[i]);
  }
  if (form_.group_scale_bits) return fit_group_scales(groups.data(), lines.data(), run);
  for (int i = 0; i < input.count / length; ++i) {
    run.scales[i] = scale_to_f16(lines[i].scale);
    run.offset_scales[i] = scale_to_f16(lines[i].offset);
    choose_codes(groups[i], {from_f16(run.scales[i]), from_f16(run.offset_scales[i])},
                 run.codes + i * length);
  }
}

}  // namespace myna::formats
