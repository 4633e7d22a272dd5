// The tokens that may still be chosen, and the stages that narrow them down.
#pragma once

#include <span>
#include <vector>

#include "backends/batch.h"
#include "engine/sampling/noise.h"
#include "engine/sampling/penalties.h"

namespace myna {

/// Never empty once it is filled: a stage that would rule out every token throws. Probabilities are
/// the softmax of the logits that are left.
class Shortlist {
 public:
  void fill(std::span<const float> logits);
  // These fill it and apply a stage, without ever listing the whole row.
  void fill_top(std::span<const float> logits, int count);
  void fill_top_p(std::span<const float> logits, float mass, size_t least);
  void fill_min_p(std::span<const float> logits, float share, size_t least);
  /// From a device's candidates, which are in order.
  void fill(std::span<const Candidate> candidates);

  std::span<const Candidate> items() const { return items_; }

  void adjust(std::span<const Adjustment> adjustments);
  void top_k(size_t count);
  void top_p(float mass, size_t least);
  void min_p(float share, size_t least);
  /// Keeps that mass of the tokens whose surprise is nearest to the entropy.
  void typical_p(float mass, size_t least);
  void top_n_sigma(float deviations);
  /// Of the tokens that reach the probability, leaves only the least likely.
  void exclude_top_choices(float probability, size_t least);
  void temperature(float value);
  /// The two versions of Mirostat, for a limit on surprise in bits.
  void limit_by_zipf(double surprise, int vocabulary_size);
  void limit_surprise(double surprise);

  /// From 0, where one token is certain, to 1, where all are equally likely.
  double relative_entropy() const;
  double surprise_bits(const Candidate& item) const;

  /// Draws by adding Gumbel noise to each logit. The noise depends only on the key and the token,
  /// so two models that share a key tend to agree, and the order of the items does not matter.
  const Candidate& draw(uint64_t key) const;

 private:
  /// False if the items ran out before they had that mass, out of the given total.
  bool cut_at_mass(float mass, size_t least, double log_total);
  void sort_first(size_t count);
  void drop_ruled_out();
  void drop_below(double logit);
  float highest() const;
  double log_total() const;
  double entropy() const;

  std::vector<Candidate> items_;
  size_t sorted_ = 0;  ///< The first this many are the best, in order.
};

}  // namespace myna
