// Chooses one request's tokens. A choice depends only on the logits, the settings and the tokens so
// far, so batching, preemption and drafts cannot change it.
#pragma once

#include <span>
#include <vector>

#include "engine/sampling/shortlist.h"
#include "engine/sampling_options.h"

namespace myna {

/// One output of a step: the whole row, or where that is empty a device's candidates.
struct Logits {
  std::span<const float> row;
  std::span<const Candidate> candidates;
};

/// Memory that samplers on one thread share.
struct SamplerScratch {
  std::vector<float> row;
  Shortlist shortlist;
};

class Sampler {
 public:
  /// The options must have been checked. The tokenizer may be null.
  Sampler(SamplingOptions options, std::span<const Token> prompt, const Tokenizer* tokenizer);

  /// How many of the highest logits settle the next choice, or 0 if it takes the whole row.
  /// With `and_later`, the count must also do for the choices after it.
  int candidates_needed(bool and_later = false) const;

  /// `allowed` is as `TokenConstraint::allowed_tokens` gives it, and needs the whole row. Throws if
  /// the logits are not finite, or if no token is left.
  Token choose(const Logits& logits, std::span<const uint64_t> allowed, SamplerScratch& scratch);

 private:
  bool is_active(SamplerStage stage) const;
  std::vector<Adjustment> adjustments(SamplerStage stage) const;
  void prepare_next();
  void fill(const Logits& logits, std::span<const uint64_t> allowed, SamplerScratch& scratch) const;
  void apply(SamplerStage stage, uint64_t key, Shortlist& shortlist) const;

  SamplingOptions options_;
  const Tokenizer* tokenizer_;
  uint64_t key_;
  int64_t chosen_ = 0;
  double surprise_limit_;

  // The active stages: those that only adjust, then a cut to the best few, then the rest.
  std::vector<SamplerStage> leading_;
  int cut_ = 0;  ///< 0 where there is none.
  std::vector<SamplerStage> trailing_;

  bool needs_history_ = false;
  std::vector<Token> history_;
  TokenCounts counts_;
  /// The biases, and then what each leading stage does to the next choice.
  std::vector<std::vector<Adjustment>> early_;
};

}  // namespace myna
