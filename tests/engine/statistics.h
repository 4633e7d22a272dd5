// Pearson's test of counts against known probabilities.
#pragma once

#include <cmath>
#include <map>

namespace myna::toys {

/// How many standard deviations the chi-square statistic lies above its mean, by the approximation
/// of Wilson and Hilferty: 3.7 is p = 1e-4. Outcomes expected under five times are pooled.
template <class Outcome>
double misfit(const std::map<Outcome, int>& counts, const std::map<Outcome, double>& law) {
  double total = 0, statistic = 0, cells = 0;
  for (const auto& [outcome, count] : counts) {
    if (!law.contains(outcome)) return INFINITY;
    total += count;
  }
  double pooled_seen = 0, pooled_expected = 0;
  for (const auto& [outcome, probability] : law) {
    const double seen = counts.contains(outcome) ? counts.at(outcome) : 0;
    const double expected = probability * total;
    if (expected < 5) {
      pooled_seen += seen;
      pooled_expected += expected;
    } else {
      statistic += (seen - expected) * (seen - expected) / expected;
      ++cells;
    }
  }
  if (pooled_expected > 0) {
    statistic += std::pow(pooled_seen - pooled_expected, 2) / std::max(pooled_expected, 1.0);
    ++cells;
  }
  if (cells < 2) return 0;
  const double spread = 2 / (9 * (cells - 1));
  return (std::cbrt(statistic / (cells - 1)) - (1 - spread)) / std::sqrt(spread);
}

inline constexpr double most_misfit = 3.7;

}  // namespace myna::toys
