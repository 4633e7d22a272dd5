// The stages that change the logits of a few tokens, judged by the latest ones.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "backends/draw.h"
#include "engine/sampling_options.h"

namespace myna {

/// Adds up the biases of each token.
std::vector<Adjustment> bias_adjustments(std::span<const LogitBias> biases);

/// Follows a sequence for the repeat, presence and frequency penalties.
class TokenCounts {
 public:
  /// `history` must be the one seen last time with tokens added. A window of -1 is all of it.
  void update(std::span<const Token> history, int window);
  std::vector<Adjustment> penalties(const SamplingOptions& options) const;

 private:
  std::map<Token, int> counts_;
  size_t first_ = 0;
  size_t end_ = 0;
};

/// DRY: penalises each token that would lengthen a repeat of an earlier run of tokens. Without a
/// tokenizer nothing breaks a run.
std::vector<Adjustment> dry_penalties(std::span<const Token> history,
                                      const SamplingOptions& options, const Tokenizer* tokenizer);

}  // namespace myna
