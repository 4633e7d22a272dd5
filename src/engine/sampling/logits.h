// Passes over a whole row of logits. They run once a token over as many as 250,000 values, so
// they work on vectors and never sort the row.
#pragma once

#include <span>
#include <vector>

#include "backends/batch.h"
#include "engine/request.h"

namespace myna {

/// The higher logit first, and of equal ones the lower token.
inline bool ranks_before(const Candidate& a, const Candidate& b) {
  return a.logit > b.logit || (a.logit == b.logit && a.token < b.token);
}

/// Throws for NaN and plus infinity. Minus infinity only rules a token out.
void check_logit(float logit);

/// Sets `top` to the `count` best in order, or fewer where the rest are ruled out. Checks them all.
void select_top_logits(std::span<const float> logits, int count, std::vector<Candidate>& top);

/// What turns a logit into a log-probability when it is subtracted. Checks them all.
double log_sum_exp(std::span<const float> logits);
/// The same for logits that were checked, given the highest.
double log_sum_exp(std::span<const float> logits, float highest);

/// Sets `found` to the checked logits above the threshold, in the order of their tokens.
void select_logits_above(std::span<const float> logits, float threshold,
                         std::vector<Candidate>& found);

/// Draws from the softmax of checked logits over the temperature, given the best of them. As in
/// `Shortlist::draw`, two models that share a key tend to agree.
Token draw_from_row(std::span<const float> logits, Candidate best, float temperature, uint64_t key);

ScoredToken score_token(std::span<const float> logits, Token token, int top_count);

}  // namespace myna
