// One request inside the engine: its tokens, its state, and what it makes of each step's results.
#pragma once

#include <chrono>
#include <memory>

#include "engine/engine.h"
#include "engine/event_channel.h"
#include "engine/reply_writer.h"
#include "engine/scheduler.h"
#include "engine/speculation/drafter.h"

namespace myna {

/// What all of an engine's jobs have in common.
struct JobSetting {
  const Tokenizer* tokenizer = nullptr;
  int context_length = 0;
  /// For a model with an encoder, which reads the prompt. The decoder starts from this token.
  std::optional<Token> decoder_start;
};

/// A job's own rows of a step's results.
struct OutputRows {
  const StepResults& results;
  size_t vocabulary_size;
  size_t candidates;
  size_t first;

  Logits operator[](size_t row) const;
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
  bool uses_cache() const { return request_.cache_prompt && source_.empty(); }
  /// Those of its tokens whose results it no longer needs.
  std::span<const Token> skippable_tokens() const;
  bool has_read_prompt() const { return has_read_prompt_; }

  /// Null while the job waits.
  SequenceState* state() { return state_ ? &*state_ : nullptr; }
  /// Goes on from this state, ending a step at each of the `snapshots`.
  void resume(SequenceState state, std::vector<int> snapshots, EngineCounters& counters);
  std::optional<SequenceState> give_up_state();
  bool is_at_snapshot() const;

  /// Makes the draft for the next step, if the job is ready for one.
  void speculate(const SpeculationOptions& options, DraftModel* model, int most);
  /// It lasts until the job next changes.
  Piece piece(const Assignment& assignment);
  /// How many of the highest logits it needs from that piece, or 0 for whole rows.
  int candidates_needed(const Assignment& assignment) const;
  /// Commits the piece, and sends the events that it gives. Throws if the request cannot go on.
  void absorb(const Assignment& assignment, const OutputRows& rows, SamplerScratch& scratch,
              EngineCounters& counters);

  /// After its step failed, it runs alone until it is past this point.
  void become_suspect();
  void finish(FinishReason reason, std::optional<Error> error = std::nullopt);
  bool has_finished() const { return outcome_.has_value(); }
  /// Sends the last event, which waits until the engine has put the job's state away.
  void send_outcome();

 private:
  using Clock = std::chrono::steady_clock;

  int position() const { return state_ ? state_->position() : 0; }
  int token_count() const { return static_cast<int>(tokens_.size()); }
  bool is_scoring_prompt() const;
  void update_task();
  void report_prompt(int count, const OutputRows& rows, EngineCounters& counters);
  Token generate(const Logits& logits, SamplerScratch& scratch);
  void shift_context();

  Request request_;
  JobSetting setting_;
  std::shared_ptr<EventChannel> channel_;
  std::vector<Token> source_;
  std::vector<Token> tokens_;
  Sampler sampler_;
  ReplyWriter writer_;

  std::optional<SequenceState> state_;
  std::vector<int> snapshots_;
  std::optional<Speculation> speculation_;
  std::vector<Token> draft_;
  std::vector<Token> step_tokens_;

  int prompt_done_ = 0;  ///< The furthest it has come, which preemption does not undo.
  bool has_read_prompt_ = false;
  int suspect_until_ = 0;
  Timings timings_;
  Clock::time_point submitted_ = Clock::now();
  std::optional<Clock::time_point> started_;
  Clock::time_point replied_;
  std::optional<FinishEvent> outcome_;
};

}  // namespace myna
