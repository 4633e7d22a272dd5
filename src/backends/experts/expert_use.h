// Which experts of a layer are worth keeping near the processor that computes them.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

namespace myna {

/// Estimates each expert's chance of being chosen by the next token. Recency alone would not do:
/// the layers are visited in a cycle, so the least recently used experts are the next ones needed.
class ExpertUse {
 public:
  explicit ExpertUse(int experts) : chances_(experts) {}

  /// For each expert, how many of a step's `rows` chose it.
  void record(std::span<const int> choosers, int rows) {
    // However long a prompt is, it outweighs no more than half of the history.
    const float kept = std::max(std::exp2(-static_cast<float>(rows) / half_life_tokens), 0.5F);
    const float each = (1 - kept) / static_cast<float>(rows);
    for (size_t expert = 0; expert < chances_.size(); ++expert) {
      // The floor keeps an unused expert out of the subnormal numbers, which are slow.
      chances_[expert] =
          std::max(chances_[expert] * kept, 1e-20F) + each * static_cast<float>(choosers[expert]);
    }
  }

  float chance(int expert) const { return chances_[expert]; }

 private:
  static constexpr float half_life_tokens = 64;

  std::vector<float> chances_;
};

}  // namespace myna
