// Guesses the next tokens of sequences, so that one step can check several.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/engine_options.h"
#include "engine/runner.h"
#include "engine/sampling/sampler.h"

namespace myna {

/// What one drafter keeps of one sequence, whose tokens only grow.
class DraftMemory {
 public:
  virtual ~DraftMemory() = default;
};

/// A sequence as drafters see it.
struct DraftSubject {
  std::span<const Token> tokens;
  const Sampler* sampler;  ///< The one that will judge the draft.
  SequenceState* state;    ///< The main model's.
  bool uses_cache;
};

struct DraftOrder : DraftSubject {
  std::unique_ptr<DraftMemory>* memory;  ///< Null at first.
  int length;                            ///< At least 1.
  std::vector<Token>* draft;             ///< Empty, and takes up to `length` tokens.
};

/// It must outlive its memories.
class Drafter {
 public:
  virtual ~Drafter() = default;

  /// Reads tokens that it has missed, but not so many that streams stall. False if it cannot draft
  /// yet.
  virtual bool catch_up(const DraftOrder& /*order*/) { return true; }
  virtual void propose(std::span<const DraftOrder> orders) = 0;
};

std::unique_ptr<Drafter> make_ngram_drafter();

/// `make_room` frees some of the runner's state, or gives false.
std::unique_ptr<Drafter> make_head_drafter(Runner& runner, std::function<bool()> make_room,
                                           const SpeculationOptions& options);

/// Throws if the two vocabularies differ. `options` are those of the main model, with its context.
std::unique_ptr<Drafter> make_model_drafter(const LoadedModel& target, Device& device,
                                            const EngineOptions& options);

}  // namespace myna
