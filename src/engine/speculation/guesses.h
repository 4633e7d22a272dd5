// The loop that drafting models share: one step for each token of all the drafts.
#pragma once

#include <functional>

#include "engine/speculation/drafter.h"

namespace myna {

/// Runs the drafting model on the latest token of each of these orders, and gives a row for each.
using GuessStep = std::function<StepResults(std::span<const DraftOrder* const>, int candidates)>;

/// Each draft is sampled by a copy of its request's sampler, and so with the noise that the main
/// model's choice will have. That makes the two agree far more often than independent draws would.
class Guesser {
 public:
  Guesser(const SpeculationOptions& options, int row_size, int main_vocabulary);

  void extend(std::vector<const DraftOrder*> orders, const GuessStep& step);

 private:
  /// False if the draft ends here.
  bool add_token(const DraftOrder& order, Sampler& sampler, Logits logits);

  float least_probability_;
  bool is_greedy_;
  int row_size_;
  int main_vocabulary_;
  SamplerScratch scratch_;
};

}  // namespace myna
