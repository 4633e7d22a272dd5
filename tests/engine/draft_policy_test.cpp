// The policy against a simulated device, on which a plain step takes one second.
#include "engine/speculation/draft_policy.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace myna::drafting_policy {
namespace {

class Simulation {
 public:
  Simulation(double row_seconds, double draft_seconds)
      : row_seconds_(row_seconds), draft_seconds_(draft_seconds) {}

  /// Tokens a second over one request, whose drafted tokens are each right by that chance.
  double speed(double chance, int length = 1000) {
    Acceptance acceptance = policy_.prior();
    double seconds = 0;
    int tokens = 0;
    while (tokens < length) {
      const DraftPrices prices = cost_.prices(1, false);
      const int drafted = policy_.choose(acceptance, prices, 16);
      int kept = 0;
      while (kept < drafted && std::bernoulli_distribution(chance)(random_)) ++kept;
      const double step = 1 + drafted * row_seconds_;
      policy_.record_drafting(drafted, drafted * draft_seconds_);
      acceptance.record(drafted, kept);
      policy_.record_outcome(drafted, kept, prices);
      cost_.record(1 + drafted, step);
      policy_.record_step(step);
      seconds += step + drafted * draft_seconds_;
      tokens += kept + 1;
    }
    return tokens / seconds;
  }

  double best_fixed_speed(double chance) const {
    double best = 1, tokens = 1;
    for (int length = 1; length <= 16; ++length) {
      tokens += std::pow(chance, length);
      best = std::max(best, tokens / (1 + length * (row_seconds_ + draft_seconds_)));
    }
    return best;
  }

 private:
  double row_seconds_;
  double draft_seconds_;
  std::mt19937 random_{1};
  StepCost cost_;
  DraftPolicy policy_;
};

TEST(DraftPolicy, NearsTheBestFixedLengthAndNeverLosesFivePercent) {
  for (const double row : {0.02, 0.1, 0.3, 0.9}) {
    for (const double draft : {0.0, 0.1, 0.7, 2.0}) {
      for (const double chance : {0.0, 0.2, 0.4, 0.6, 0.8, 0.95, 1.0}) {
        Simulation simulation(row, draft);
        const double speed = simulation.speed(chance, 4000);
        SCOPED_TRACE(::testing::Message() << row << " " << draft << " " << chance);
        EXPECT_GT(speed, 0.95);
        EXPECT_GT(speed, 0.85 * simulation.best_fixed_speed(chance));
      }
    }
  }
}

TEST(DraftPolicy, DraftsAgainWhenDraftsBecomeRight) {
  Simulation simulation(0.1, 0.2);
  simulation.speed(0);
  EXPECT_GT(simulation.speed(0.95), 0.8 * simulation.best_fixed_speed(0.95));
}

TEST(StepCost, FindsTheCostOfARow) {
  StepCost cost;
  for (int i = 0; i < 100; ++i) cost.record(1 + i % 9, 0.02 + 0.0005 * (i % 9));
  EXPECT_NEAR(cost.prices(1, false).row_seconds, 0.0005, 0.0001);
  EXPECT_NEAR(cost.prices(1, false).plain_seconds, 0.02, 0.0005);
}

}  // namespace
}  // namespace myna::drafting_policy
