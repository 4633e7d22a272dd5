// A model compiled for its devices, with the state of its sequences. It runs steps on the caller's
// thread, for the engine and for tools that want plain logits.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "engine/placement/placed_plan.h"
#include "engine/state/sequence_state.h"
#include "text/tokenizer.h"

namespace myna {

class SplitPlan;

/// One sequence's share of a step.
struct Piece {
  SequenceState* state;
  std::span<const Token> tokens;
  int outputs = 1;                   ///< How many of the last tokens give results.
  std::span<const TokenSpan> spans;  ///< For an embedder, counted from the first of the tokens.
  int skipped = 0;  ///< Reserved positions that lie between the state's and these tokens.
  Draw draw = {};   ///< For the first of its outputs.
};

class Runner {
 public:
  Runner(const Model& model, Device& device, const EngineOptions& options);

  /// The most that a step, and a sequence, may hold.
  const PlanOptions& limits() const { return size_.plan; }
  int snapshots() const { return size_.snapshots; }
  const StateLayout& layout() const { return layout_; }
  int vocabulary_size() const { return vocabulary_size_; }
  Plan& plan() { return *plan_; }
  StateStore& store() { return store_; }

  SequenceState new_sequence() { return SequenceState(store_); }

  /// One step of pieces whose room is reserved. The caller commits them.
  StepResults run(std::span<const Piece> pieces, int candidates = 0);
  /// More than one on a pipeline of devices, where `submit` and `collect` may stand for `run`.
  int steps_at_once() const { return stages_; }
  /// No sequence may be in two steps that are under way.
  void submit(std::span<const Piece> pieces, int candidates);
  /// The results of the oldest.
  StepResults collect();
  /// Reserves, runs and commits. Throws if there is no room.
  StepResults advance(std::span<const Piece> pieces, int candidates = 0);

  /// Feeds any number of tokens, in as many steps as the limits need, and passes on the logits that
  /// follow each token from index `first_output` on.
  using LogitsReader = std::function<void(int index, std::span<const float> logits)>;
  void evaluate(SequenceState& state, std::span<const Token> tokens, int first_output,
                const LogitsReader& read);

  /// Embeds a whole text, as `FinishEvent::embedding` holds it.
  std::vector<float> embed(std::span<const Token> tokens, std::optional<bool> normalises = {});

  bool has_draft_head() const { return draft_entry_ >= 0; }
  /// Like `run`, but its pieces are never committed.
  StepResults run_draft_head(std::span<const Piece> pieces, int candidates);

  bool has_encoder() const { return encode_entry_ >= 0; }
  /// Reads an encoder's tokens into a sequence on which `reserve_source` has succeeded.
  void encode(SequenceState& state, std::span<const Token> tokens);

 private:
  Runner(const Model& model, const Fit& fit, const EngineOptions& options);

  void fill_batch(std::span<const Piece> pieces, int candidates);
  SplitPlan& pipeline();
  StepResults run_entry(int entry, std::span<const Piece> pieces, int candidates);

  PlanSize size_;
  PlanOptions micro_batch_;
  int stages_;
  StateLayout layout_;
  int vocabulary_size_;
  std::optional<Embedder> embedder_;
  int main_entry_;  ///< "generate" or "embed".
  int encode_entry_;
  int draft_entry_;
  std::unique_ptr<Plan> plan_;
  StateStore store_;
  Batch batch_;  ///< Kept so that a step allocates nothing.
};

}  // namespace myna
