// Guesses a sequence's next tokens, so that one step can check several.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/engine_options.h"
#include "engine/runner.h"
#include "engine/sampling/sampler.h"

namespace myna {

/// Follows one sequence, whose tokens only grow.
class Drafter {
 public:
  virtual ~Drafter() = default;

  /// Adds up to `most` tokens to `draft`. `sampler` is the one that will judge them.
  virtual void propose(std::span<const Token> tokens, const Sampler& sampler, int most,
                       std::vector<Token>& draft) = 0;
  /// What drafting one token costs, as a share of a step of the main model.
  virtual double cost() const = 0;
};

std::unique_ptr<Drafter> make_ngram_drafter();

/// A draft model on its device. It must outlive its drafters.
class DraftModel {
 public:
  /// Throws if the two vocabularies differ. `options.context_length` is that of the main model.
  DraftModel(const LoadedModel& draft, const LoadedModel& target, Device& device,
             const EngineOptions& options);

  std::unique_ptr<Drafter> make_drafter();

 private:
  class SequenceDrafter;

  double cost_;
  int target_vocabulary_;
  Runner runner_;
  SamplerScratch scratch_;
};

/// Chooses the length of draft that promises the most tokens for its cost.
class DraftLength {
 public:
  int choose(double drafting_cost, int least, int most);
  void record(int drafted, int accepted);

 private:
  // Recent tokens count most.
  double accepted_ = 0;
  double rejected_ = 0;
};

/// The drafters of one sequence. The first that has a guess makes the draft.
class Speculation {
 public:
  /// `model` is null if the options name none.
  Speculation(const SpeculationOptions& options, DraftModel* model);

  void propose(std::span<const Token> tokens, const Sampler& sampler, int most,
               std::vector<Token>& draft);
  void record(int drafted, int accepted) { sources_[latest_].length.record(drafted, accepted); }

 private:
  struct Source {
    std::unique_ptr<Drafter> drafter;
    DraftLength length;
  };

  int least_;
  int most_;
  std::vector<Source> sources_;
  size_t latest_ = 0;
};

}  // namespace myna
