#include "engine/speculation/guesses.h"

#include <algorithm>
#include <cmath>

#include "engine/sampling/logits.h"

namespace myna {

Guesser::Guesser(const SpeculationOptions& options, int row_size, int main_vocabulary)
    : least_probability_(options.min_draft_probability),
      is_greedy_(options.greedy_drafts),
      row_size_(row_size),
      main_vocabulary_(main_vocabulary) {}

void Guesser::extend(std::vector<const DraftOrder*> orders, const GuessStep& step) {
  std::vector<Sampler> samplers;
  samplers.reserve(orders.size());
  CandidateCount needed;
  if (least_probability_ > 0) needed.add(0);
  for (const DraftOrder* order : orders) {
    samplers.push_back(is_greedy_ ? Sampler({.seed = 0, .temperature = 0}, {}, nullptr)
                                  : *order->sampler);
    needed.add(samplers.back().candidates_needed(true));
  }
  const int candidates = needed.within(row_size_);
  while (!orders.empty()) {
    const StepResults results = step(orders, candidates);
    const OutputRows rows{results, row_size_, candidates};
    size_t kept = 0;
    for (size_t i = 0; i < orders.size(); ++i) {
      if (!add_token(*orders[i], samplers[i], rows[i])) continue;
      if (kept != i) samplers[kept] = std::move(samplers[i]);
      orders[kept++] = orders[i];
    }
    orders.resize(kept);
  }
}

bool Guesser::add_token(const DraftOrder& order, Sampler& sampler, Logits logits) {
  if (least_probability_ > 0) {
    const float highest = *std::max_element(logits.row.begin(), logits.row.end());
    if (std::exp(highest - log_sum_exp(logits.row)) < least_probability_) return false;
  }
  const Token token = sampler.choose(logits, {}, scratch_);
  if (token >= main_vocabulary_) return false;
  order.draft->push_back(token);
  return std::ssize(*order.draft) < order.length;
}

}  // namespace myna
