// With weights w, values x and an entry's levels l, the error at scale s is, up to a constant,
// s * (s * sum(w l l) - 2 * sum(w x l)). Both sums are taken for every entry of the codebook, and
// the best entry at each of a few scales goes on a shortlist. The search for the scales that can
// be stored then only reads shortlists.
#include "formats/grid/fit.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "formats/half.h"

#if defined(__x86_64__) && !defined(__clang__)
#define MYNA_WIDEST_VECTORS [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define MYNA_WIDEST_VECTORS
#endif

namespace myna::formats {
namespace {

constexpr int max_entries = 2048;
/// Multiples of the scale at which a group's levels would have its values' energy.
constexpr std::array<float, 8> trial_scales{0.55F, 0.68F, 0.8F, 0.9F, 1.0F, 1.12F, 1.3F, 1.6F};
constexpr float no_error_yet = std::numeric_limits<float>::infinity();

struct Candidate {
  float xl, ll;
  uint16_t entry;

  float error(float scale) const { return scale * (scale * ll - 2 * xl); }
};

/// For the values that one entry stores. Each shift has its own candidates.
using Shortlist = std::array<std::array<Candidate, trial_scales.size()>, 2>;

/// Fills the shortlist for `shifts`, which is {0} or {1, -1}.
MYNA_WIDEST_VECTORS
void list_candidates(std::span<const float> levels, std::span<const float> shifts,
                     const Group& part, float typical_scale, Shortlist& list) {
  const int entries = static_cast<int>(levels.size()) / part.count;
  std::array<float, max_entries> xl, ll;
  for (size_t side = 0; side < shifts.size(); ++side) {
    std::fill_n(xl.begin(), entries, 0);
    std::fill_n(ll.begin(), entries, 0);
    for (int i = 0; i < part.count; ++i) {
      const float shift = shifts[side], weight = part.weights[i], value = part.values[i];
#pragma omp simd
      for (int k = 0; k < entries; ++k) {
        const float level = levels[i * entries + k] + shift;
        xl[k] += weight * value * level;
        ll[k] += weight * level * level;
      }
    }
    float energy = 0;
    for (int i = 0; i < part.count; ++i)
      energy += part.weights[i] * part.values[i] * part.values[i];
    for (size_t trial = 0; trial < trial_scales.size(); ++trial) {
      // Positive floats order as integers do, so the entry's number can ride in the last bits.
      const float scale = typical_scale * trial_scales[trial];
      int32_t best = std::numeric_limits<int32_t>::max();
#pragma omp simd reduction(min : best)
      for (int k = 0; k < entries; ++k) {
        const float error = energy + scale * (scale * ll[k] - 2 * xl[k]);
        best = std::min(best, (std::bit_cast<int32_t>(error) & -max_entries) | k);
      }
      const uint16_t entry = best & (max_entries - 1);
      list[side][trial] = {xl[entry], ll[entry], entry};
    }
  }
}

/// Takes a vector's signs out of its values. Where they must be even, the cheapest one is flipped.
uint16_t take_signs(GridSigns kind, const float* weights, float* values) {
  uint16_t signs = 0;
  int cheapest = 0;
  for (int i = 0; i < vector_values; ++i) {
    signs |= (values[i] < 0) << i;
    values[i] = std::abs(values[i]);
    if (weights[i] * values[i] < weights[cheapest] * values[cheapest]) cheapest = i;
  }
  if (kind == GridSigns::Free || std::popcount(signs) % 2 == 0) return signs;
  values[cheapest] = -values[cheapest];
  return signs ^ 1 << cheapest;
}

/// The search for scales over one block's shortlists.
class ScaleSearch {
 public:
  ScaleSearch(const GridScheme& scheme, const Shortlist* lists, GridFields& fields)
      : scheme_(scheme),
        lists_(lists),
        fields_(fields),
        parts_(scheme.group_values / scheme.codebook->width) {}

  /// The best scale for a group, were any allowed.
  float free_scale(int group, float typical_scale) {
    float best = 0, best_error = 0;
    for (const float trial : trial_scales) {
      const Candidate sums = choose_entries(group, typical_scale * trial);
      const float scale = std::max(sums.xl * reciprocal_or_zero(sums.ll), 0.F);
      if (!(sums.error(scale) < best_error)) continue;
      best = scale;
      best_error = sums.error(scale);
    }
    return best;
  }

  /// Sets the fields for a block scale of `unit`. The sums include the group scales.
  Candidate assign(std::span<const float> wanted, float unit) {
    const float highest = (1 << scheme_.group_scale_bits) - 1;
    Candidate total{};
    for (int group = 0; group < std::ssize(wanted); ++group) {
      const float exact = (wanted[group] * reciprocal_or_zero(unit) - 1) / 2;
      const float below = round_within(exact - 0.5F, 0, highest - 1);
      const auto error_at = [&](float code) {
        return choose_entries(group, unit * (2 * code + 1)).error(unit * (2 * code + 1));
      };
      const float code = error_at(below) <= error_at(below + 1) ? below : below + 1;
      const float odd = 2 * code + 1;
      const Candidate sums = choose_entries(group, unit * odd);
      fields_.group_scales[group] = static_cast<uint16_t>(code);
      total.xl += odd * sums.xl;
      total.ll += odd * odd * sums.ll;
    }
    return total;
  }

 private:
  const Candidate& best_candidate(int part, int side, float scale) const {
    const auto better = [&](const Candidate& a, const Candidate& b) {
      return a.error(scale) < b.error(scale);
    };
    return *std::min_element(lists_[part][side].begin(), lists_[part][side].end(), better);
  }

  int better_side(int first_part, int parts, float scale) const {
    float advantage = 0;
    for (int part = first_part; part < first_part + parts; ++part) {
      advantage +=
          best_candidate(part, 0, scale).error(scale) - best_candidate(part, 1, scale).error(scale);
    }
    return advantage > 0;
  }

  /// Sets a group's entries and shifts, and gives their sums.
  Candidate choose_entries(int group, float scale) {
    Candidate sums{};
    int side =
        scheme_.signs == GridSigns::GroupShift ? better_side(group * parts_, parts_, scale) : 0;
    for (int part = group * parts_; part < (group + 1) * parts_; ++part) {
      if (scheme_.signs == GridSigns::VectorShift) side = better_side(part, 1, scale);
      if (scheme_.shifts()) fields_.signs[part] = side;
      const Candidate& best = best_candidate(part, side, scale);
      fields_.entries[part] = best.entry;
      sums.xl += best.xl;
      sums.ll += best.ll;
    }
    return sums;
  }

  const GridScheme& scheme_;
  const Shortlist* lists_;
  GridFields& fields_;
  int parts_;  ///< Entries in a group.
};

/// The block scale with the least error, from the scales that the groups would like.
float best_unit(ScaleSearch& search, std::span<const float> wanted, int group_scale_bits) {
  const float exact =
      *std::max_element(wanted.begin(), wanted.end()) / ((2 << group_scale_bits) - 1);
  float best = 0, best_error = no_error_yet;
  for (const float trial : {0.85F, 0.93F, 1.0F, 1.07F, 1.15F}) {
    const Candidate sums = search.assign(wanted, exact * trial);
    const float unit = std::max(sums.xl * reciprocal_or_zero(sums.ll), 0.F);
    if (!(sums.error(unit) < best_error)) continue;
    best = unit;
    best_error = sums.error(unit);
  }
  return best;
}

}  // namespace

GridFitter::GridFitter(const GridScheme& scheme) : scheme_(scheme) {
  const std::vector<uint8_t> indices = level_indices(*scheme.codebook);
  const size_t width = scheme.codebook->width;
  levels_.resize(indices.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    const float level = scheme.levels.values[indices[i]];
    levels_[i % width * (indices.size() / width) + i / width] = level;
    mean_square_level_ += level * level / indices.size();
  }
}

GridFields GridFitter::fit(const BlockValues& input) const {
  static constexpr std::array<float, 3> all_shifts{0, 1, -1};
  const auto shifts = std::span(all_shifts).subspan(scheme_.shifts(), 1 + scheme_.shifts());
  const BlockWeights weights = error_weights(input);
  std::array<float, max_block_values> values;
  std::copy_n(input.values, values.size(), values.begin());
  GridFields fields{};
  for (int i = 0; i < block_vectors && !scheme_.shifts(); ++i) {
    fields.signs[i] =
        take_signs(scheme_.signs, &weights[i * vector_values], &values[i * vector_values]);
  }

  const int width = scheme_.codebook->width, length = scheme_.group_values;
  std::array<Shortlist, 2 * block_vectors> lists;
  ScaleSearch search(scheme_, lists.data(), fields);
  std::array<float, max_block_groups> free_scales{};
  for (int first = 0; first < max_block_values; first += length) {
    float energy = 0, weight = 0;
    for (int i = first; i < first + length; ++i) {
      energy += weights[i] * values[i] * values[i];
      weight += weights[i];
    }
    const float typical_scale = std::sqrt(energy * reciprocal_or_zero(weight) / mean_square_level_);
    for (int i = first; i < first + length; i += width) {
      list_candidates(levels_, shifts, {&values[i], &weights[i], width}, typical_scale,
                      lists[i / width]);
    }
    free_scales[first / length] = search.free_scale(first / length, typical_scale);
  }
  const auto wanted = std::span(free_scales).first(max_block_values / length);
  fields.scale = scale_to_f16(best_unit(search, wanted, scheme_.group_scale_bits) / scheme_.factor);
  search.assign(wanted, from_f16(fields.scale) * scheme_.factor);
  return fields;
}

}  // namespace myna::formats
