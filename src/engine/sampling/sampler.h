// Chooses one request's tokens. A choice depends only on the logits, the settings and the tokens so
// far, so batching, preemption and drafts cannot change it.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "engine/sampling/shortlist.h"
#include "engine/sampling_options.h"

namespace myna {

/// One output of a step: the whole row, or where that is empty a device's candidates.
struct Logits {
  std::span<const float> row;
  std::span<const Candidate> candidates;
  Token drawn = -1;  ///< If the device has carried out `Sampler::next_draw`.
};

/// The rows of a step's results from `first` on.
struct OutputRows {
  const StepResults& results;
  int width;
  int candidates;  ///< As the step was asked for.
  size_t first = 0;

  Logits operator[](size_t row) const;
  /// Whole rows, back to back.
  std::span<const float> values(size_t count) const {
    return results.values[0].subspan(first * width, count * width);
  }
};

/// Works out `Batch::candidates` from what each row needs, where 0 means all of it.
class CandidateCount {
 public:
  void add(int needed) {
    needs_rows_ |= needed == 0;
    most_ = std::max(most_, needed);
  }
  int within(int vocabulary_size) const {
    return needs_rows_ ? 0 : std::min(most_, vocabulary_size);
  }

 private:
  bool needs_rows_ = false;
  int most_ = 0;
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
  /// The next choice, for a device to make. It lasts until then, and is empty for an unusual chain.
  Draw next_draw() const;

  /// `allowed` is as `TokenConstraint::allowed_tokens` gives it, and needs the whole row. Throws if
  /// the logits are not finite, or if no token is left.
  Token choose(const Logits& logits, std::span<const uint64_t> allowed, SamplerScratch& scratch);

 private:
  bool is_active(SamplerStage stage) const;
  std::vector<Adjustment> adjustments(SamplerStage stage) const;
  void prepare_next();
  std::span<const float> adjusted_row(std::span<const float> row, std::span<const uint64_t> allowed,
                                      std::vector<float>& copy) const;
  /// Gives the stages that are still to be applied.
  std::span<const SamplerStage> fill(std::span<const float> row, Shortlist& shortlist) const;
  Token draw(std::span<const SamplerStage> stages, uint64_t key, int row_size,
             Shortlist& shortlist);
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
  bool keeps_every_token_ = false;  ///< The rest is at most a plain temperature.

  bool needs_history_ = false;
  std::vector<Token> history_;
  TokenCounts counts_;
  /// The biases, and then what each leading stage does to the next choice.
  std::vector<std::vector<Adjustment>> early_;
};

}  // namespace myna
