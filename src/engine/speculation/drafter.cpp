#include "engine/speculation/drafter.h"

#include <algorithm>

namespace myna {
namespace {

/// What one more token adds to a step that is bound by memory, as a share of that step.
constexpr double checking_cost = 0.15;
constexpr double memory_per_draft = 0.9;
/// Old rejections also fade while nothing is drafted, so that drafting is tried again.
constexpr double memory_per_idle_step = 0.99;

}  // namespace

int DraftLength::choose(double drafting_cost, int least, int most) {
  const double acceptance = (accepted_ + 1) / (accepted_ + rejected_ + 2);
  int best = 0;
  double best_speed = 1, tokens = 1, chance = 1;
  for (int length = 1; length <= most; ++length) {
    chance *= acceptance;
    tokens += chance;
    const double speed = tokens / (1 + length * (drafting_cost + checking_cost));
    if (speed <= best_speed) break;
    best = length;
    best_speed = speed;
  }
  if (best == 0) {
    accepted_ *= memory_per_idle_step;
    rejected_ *= memory_per_idle_step;
  }
  return std::max(best, std::min(least, most));
}

void DraftLength::record(int drafted, int accepted) {
  accepted_ = accepted_ * memory_per_draft + accepted;
  rejected_ = rejected_ * memory_per_draft + (accepted < drafted);
}

Speculation::Speculation(const SpeculationOptions& options, DraftModel* model)
    : least_(options.min_draft_tokens), most_(options.max_draft_tokens) {
  if (options.ngram_lookup) sources_.push_back({make_ngram_drafter()});
  if (model != nullptr) sources_.push_back({model->make_drafter()});
}

void Speculation::propose(std::span<const Token> tokens, const Sampler& sampler, int most,
                          std::vector<Token>& draft) {
  for (size_t i = 0; i < sources_.size() && draft.empty(); ++i) {
    Source& source = sources_[i];
    const int length = source.length.choose(source.drafter->cost(), least_, std::min(most, most_));
    if (length > 0) source.drafter->propose(tokens, sampler, length, draft);
    latest_ = i;
  }
}

}  // namespace myna
