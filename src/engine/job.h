// One request inside the engine: its tokens, its state, and what it makes of each step's results.
#pragma once

#include <memory>

#include "engine/embedding.h"
#include "engine/engine.h"
#include "engine/event_channel.h"
#include "engine/reply_writer.h"
#include "engine/scheduler.h"
#include "engine/speculation/speculator.h"
#include "engine/state/snapshot_places.h"
#include "engine/stopwatch.h"

namespace myna {

/// What all of an engine's jobs have in common.
struct JobSetting {
  const Tokenizer* tokenizer = nullptr;
  int context_length = 0;
  int step_tokens = 0;
  /// For a model with an encoder, which reads the prompt. The decoder starts from these tokens.
  std::vector<Token> decoder_start;
  std::optional<Embedder> embedder;
};

/// It is made on the submitter's thread, and from then on only the engine's thread touches it.
class Job : public Task {
 public:
  Job(Request request, const JobSetting& setting, std::shared_ptr<EventChannel> channel);

  EventChannel& channel() { return *channel_; }
  /// The prompt and the reply so far. The state has taken in some of them, never the last.
  std::span<const Token> tokens() const { return tokens_; }
  /// What the encoder reads, if there is one.
  std::span<const Token> source() const { return source_; }
  bool uses_cache() const;
  /// Those of its tokens whose results it no longer needs.
  std::span<const Token> skippable_tokens() const;
  bool has_read_prompt() const { return has_read_prompt_; }

  /// Null while the job waits.
  SequenceState* state() { return state_ ? &*state_ : nullptr; }
  /// Goes on from this state, ending a step at each of the `snapshots`.
  void resume(SequenceState state, SnapshotPlaces snapshots, EngineCounters& counters);
  std::optional<SequenceState> give_up_state();
  /// Present where a model that cannot go back should keep its state, only once for a place.
  std::optional<PrefixCache::Worth> take_snapshot_turn();
  /// Of its prompt, without those that came from the cache.
  int computed_tokens() const { return prompt_done_ - timings_.cached_tokens; }

  /// Absent unless the job is ready for a draft. `update_task` must follow the drafting.
  std::optional<DraftWish> draft_wish(int most);
  Draft& latest_draft() { return draft_; }
  /// Tells the scheduler how the job stands.
  void update_task();

  /// It lasts until the job next changes.
  Piece piece(const Assignment& assignment);
  /// How many of the highest logits it needs from that piece, or 0 for whole rows.
  int candidates_needed(const Assignment& assignment) const;
  /// Commits the piece, and sends the events that it gives. Gives how many drafted tokens were
  /// kept. The pages that a window has passed are still held. Throws if the request cannot go on.
  int absorb(const Assignment& assignment, const OutputRows& rows, SamplerScratch& scratch,
             EngineCounters& counters);

  /// After its step failed, it runs alone until it is past this point.
  void become_suspect();
  void finish(FinishReason reason, std::optional<Error> error = std::nullopt);
  bool has_finished() const { return outcome_.has_value(); }
  /// Sends the last event, which waits until the engine has put the job's state away.
  void send_outcome();

 private:
  int position() const { return state_ ? state_->position() : 0; }
  int token_count() const { return static_cast<int>(tokens_.size()); }
  bool is_scoring_prompt() const;
  void report_prompt(int count, const OutputRows& rows, EngineCounters& counters);
  void finish_without_reply(const OutputRows& rows, size_t last_row);
  /// Nothing if the token ends the reply.
  std::optional<Token> generate(const Logits& logits, SamplerScratch& scratch);
  void shift_context();

  Request request_;
  JobSetting setting_;
  std::shared_ptr<EventChannel> channel_;
  std::vector<Token> source_;
  std::vector<Token> tokens_;
  Sampler sampler_;
  ReplyWriter writer_;
  std::optional<EmbeddingPool> embedding_;
  size_t embedding_rows_ = 0;  ///< Of the step in progress.

  std::optional<SequenceState> state_;
  SnapshotPlaces snapshots_;
  int last_snapshot_ = 0;
  Draft draft_;
  std::vector<Token> step_tokens_;

  int prompt_done_ = 0;  ///< The furthest it has come, which preemption does not undo.
  bool has_read_prompt_ = false;
  int suspect_until_ = 0;
  Timings timings_;
  Stopwatch submitted_;
  std::optional<Stopwatch> started_;
  Stopwatch replied_;
  std::optional<FinishEvent> outcome_;
};

}  // namespace myna
