// A model compiled for a device, with the state of its sequences. It runs steps on the caller's
// thread, for the engine and for tools that want plain logits.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "engine/plan_sizing.h"
#include "engine/state/sequence_state.h"
#include "text/tokenizer.h"

namespace myna {

/// One sequence's share of a step.
struct Piece {
  SequenceState* state;
  std::span<const Token> tokens;
  int outputs = 1;  ///< How many of the last tokens give results.
};

class Runner {
 public:
  Runner(const Model& model, Device& device, const EngineOptions& options);

  /// The most that a step, and a sequence, may hold.
  const PlanOptions& limits() const { return size_.plan; }
  int snapshots() const { return size_.snapshots; }
  int vocabulary_size() const { return vocabulary_size_; }
  Plan& plan() { return *plan_; }
  StateStore& store() { return store_; }

  SequenceState new_sequence() { return SequenceState(store_); }

  /// One step of pieces whose room is reserved. The caller commits them.
  StepResults run(std::span<const Piece> pieces, int candidates = 0);
  /// Reserves, runs and commits. Throws if there is no room.
  StepResults advance(std::span<const Piece> pieces, int candidates = 0);

  /// Feeds any number of tokens, in as many steps as the limits need, and passes on the logits that
  /// follow each token from index `first_output` on.
  using LogitsReader = std::function<void(int index, std::span<const float> logits)>;
  void evaluate(SequenceState& state, std::span<const Token> tokens, int first_output,
                const LogitsReader& read);

  bool has_encoder() const { return encode_entry_ >= 0; }
  /// Reads an encoder's tokens into a sequence on which `reserve_source` has succeeded.
  void encode(SequenceState& state, std::span<const Token> tokens);

 private:
  void fill_batch(std::span<const Piece> pieces);

  PlanSize size_;
  int vocabulary_size_;
  int generate_entry_;
  int encode_entry_;
  std::unique_ptr<Plan> plan_;
  StateStore store_;
  Batch batch_;  ///< Kept so that a step allocates nothing.
};

}  // namespace myna
