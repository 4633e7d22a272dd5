#include "engine/speculation/draft_policy.h"

#include <algorithm>

namespace myna {
namespace {

constexpr double step_memory = 0.98;
/// What a row is taken to add to a step, until steps of several sizes have been seen.
constexpr double assumed_row_share = 0.1;
/// The weight of the last estimate against new steps, as a variance of their rows.
constexpr double estimate_weight = 0.25;
constexpr double least_variance = 0.02;

constexpr double memory_per_accepted_token = 0.97;
constexpr double memory_per_rejection = 0.9;

constexpr double allowance_share = 0.015;
// In steps. The debt is limited so that a long prompt does not end all trials.
constexpr double most_allowance = 0.25;
constexpr double most_debt = 8;

}  // namespace

void StepCost::record(int rows, double seconds) {
  if (weight_ == 0) {
    row_seconds_ = seconds / (1 / assumed_row_share + rows - 1);
  } else {
    // A step during which the process was not running says little.
    seconds = std::min(seconds, 3 * this->seconds(rows));
  }
  weight_ = weight_ * step_memory + 1;
  const double share = 1 / weight_;
  const double row_offset = rows - mean_rows_, time_offset = seconds - mean_seconds_;
  mean_rows_ += share * row_offset;
  mean_seconds_ += share * time_offset;
  variance_ = (1 - share) * (variance_ + share * row_offset * row_offset);
  covariance_ = (1 - share) * (covariance_ + share * row_offset * time_offset);
  const double slope =
      (covariance_ + estimate_weight * row_seconds_) / (variance_ + estimate_weight);
  const double steepest = mean_seconds_ / mean_rows_;
  row_seconds_ = std::clamp(slope, steepest / 100, steepest);
}

DraftPrices StepCost::prices(int streams, bool replays) const {
  return {seconds(streams) / streams, row_seconds_, replays,
          variance_ < least_variance && mean_rows_ > streams + 0.5};
}

void Acceptance::record(int drafted, int accepted) {
  const auto add = [this](double memory, bool was_accepted) {
    accepted_ = accepted_ * memory + was_accepted;
    rejected_ = rejected_ * memory + !was_accepted;
  };
  for (int token = 0; token < accepted; ++token) add(memory_per_accepted_token, true);
  if (accepted < drafted) add(memory_per_rejection, false);
}

Acceptance Acceptance::loosened() const {
  Acceptance loose;
  loose.accepted_ = 3 * chance();
  loose.rejected_ = 3 - loose.accepted_;
  return loose;
}

int DraftPolicy::choose(const Acceptance& acceptance, const DraftPrices& prices, int most) const {
  if (prices.needs_plain_step) return 0;
  const double chance = acceptance.chance();
  int best = 0;
  double tokens = 1, seconds = prices.plain_seconds, all_kept = 1;
  for (double best_seconds_each = seconds; best < most; ++best) {
    seconds += token_seconds_ + prices.row_seconds;
    if (prices.replays) seconds += all_kept * (1 - chance) * (best + 1) * prices.row_seconds;
    all_kept *= chance;
    tokens += all_kept;
    if (seconds / tokens >= best_seconds_each) break;
    best_seconds_each = seconds / tokens;
  }
  return best == 0 && allowance_seconds_ >= 0 ? std::min(most, 1) : best;
}

void DraftPolicy::record_drafting(int tokens, double seconds) {
  allowance_seconds_ -= seconds;
  if (tokens == 0) return;
  const double each = seconds / tokens;
  // Noise only ever adds time, so a fall is believed sooner than a rise.
  const double trust = token_seconds_ == 0 ? 1 : each < token_seconds_ ? 0.5 : 0.1;
  token_seconds_ += trust * (each - token_seconds_);
}

void DraftPolicy::record_outcome(int drafted, int accepted, const DraftPrices& prices) {
  acceptance_.record(drafted, accepted);
  const int replayed = prices.replays && accepted < drafted ? accepted + 1 : 0;
  allowance_seconds_ += accepted * prices.plain_seconds - (drafted + replayed) * prices.row_seconds;
}

void DraftPolicy::record_step(double seconds) {
  allowance_seconds_ = std::clamp(allowance_seconds_ + allowance_share * seconds,
                                  -most_debt * seconds, most_allowance * seconds);
}

}  // namespace myna
