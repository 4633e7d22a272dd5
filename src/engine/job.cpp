#include "engine/job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/sampling/logits.h"

namespace myna {
namespace {

/// With more tokens to read again than this, a reply is scheduled as a prompt is.
constexpr int most_pending_in_stream = 64;
/// A recurrent state reads a partly rejected draft again, and more drafts would add to that.
constexpr int most_pending_with_draft = 4;

SamplingOptions with_end_tokens_banned(const Request& request, const Tokenizer* tokenizer) {
  SamplingOptions options = request.sampling;
  if (!request.ignore_eos || tokenizer == nullptr) return options;
  for (const Token token : tokenizer->special_tokens().end_of_generation) {
    options.logit_bias.push_back({token, -INFINITY});
  }
  return options;
}

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

Logits OutputRows::operator[](size_t row) const {
  if (!results.candidates.empty()) {
    return {.candidates = results.candidates.subspan((first + row) * candidates, candidates)};
  }
  return {.row = results.values[0].subspan((first + row) * vocabulary_size, vocabulary_size)};
}

Job::Job(Request request, const JobSetting& setting, std::shared_ptr<EventChannel> channel)
    : request_(std::move(request)),
      setting_(setting),
      channel_(std::move(channel)),
      source_(setting.decoder_start ? std::move(request_.prompt) : std::vector<Token>()),
      tokens_(setting.decoder_start ? std::vector{*setting.decoder_start}
                                    : std::move(request_.prompt)),
      sampler_(with_end_tokens_banned(request_, setting.tokenizer), tokens_, setting.tokenizer),
      writer_(request_, setting.tokenizer, !source_.empty()) {
  timings_.prompt_tokens = static_cast<int>(source_.empty() ? tokens_.size() : source_.size());
  update_task();
}

bool Job::is_scoring_prompt() const { return request_.prompt_logprobs && !has_read_prompt_; }

std::span<const Token> Job::skippable_tokens() const {
  return tokens().first(is_scoring_prompt() ? prompt_done_ : token_count() - 1);
}

void Job::update_task() {
  pending = token_count() - position();
  const auto snapshot = std::upper_bound(snapshots_.begin(), snapshots_.end(), position());
  piece_limit = snapshot == snapshots_.end() ? pending : *snapshot - position();
  draft = static_cast<int>(draft_.size());
  is_streaming = has_read_prompt_ && pending <= most_pending_in_stream;
  scores_every_token = is_scoring_prompt();
  is_paused = channel_->is_full();
  runs_alone = position() < suspect_until_;
}

void Job::resume(SequenceState state, std::vector<int> snapshots, EngineCounters& counters) {
  state_ = std::move(state);
  snapshots_ = std::move(snapshots);
  if (!started_) {
    started_ = Clock::now();
    timings_.queue_seconds = seconds_since(submitted_);
  }
  if (!has_read_prompt_ && position() > prompt_done_) {
    timings_.cached_tokens += position() - prompt_done_;
    counters.cached_tokens += position() - prompt_done_;
    prompt_done_ = position();
  }
  update_task();
}

std::optional<SequenceState> Job::give_up_state() {
  speculation_.reset();
  draft_.clear();
  std::optional<SequenceState> state = std::exchange(state_, std::nullopt);
  update_task();
  return state;
}

bool Job::is_at_snapshot() const {
  return std::binary_search(snapshots_.begin(), snapshots_.end(), position());
}

void Job::speculate(const SpeculationOptions& options, DraftModel* model, int most) {
  if (!has_read_prompt_ || pending > most_pending_with_draft || !draft_.empty()) return;
  // The step gives one more token than it keeps of the draft.
  most = std::min(most, setting_.context_length - token_count() - 1);
  if (request_.max_tokens >= 0) {
    most = std::min(most, request_.max_tokens - timings_.generated_tokens - 1);
  }
  if (most <= 0) return;
  if (!speculation_) speculation_.emplace(options, model);
  speculation_->propose(tokens_, sampler_, most, draft_);
  update_task();
}

Piece Job::piece(const Assignment& assignment) {
  const std::span<const Token> known = tokens().subspan(position(), assignment.tokens);
  step_tokens_.assign(known.begin(), known.end());
  step_tokens_.insert(step_tokens_.end(), draft_.begin(), draft_.begin() + assignment.draft);
  const bool samples = assignment.tokens == pending && request_.max_tokens != 0;
  const int outputs = is_scoring_prompt() ? assignment.tokens : samples + assignment.draft;
  return {state(), step_tokens_, outputs};
}

int Job::candidates_needed(const Assignment& assignment) const {
  if (is_scoring_prompt() || request_.logprobs || request_.constraint) return 0;
  return sampler_.candidates_needed(assignment.draft > 0);
}

void Job::absorb(const Assignment& assignment, const OutputRows& rows, SamplerScratch& scratch,
                 EngineCounters& counters) {
  const size_t last_row = is_scoring_prompt() ? assignment.tokens - 1 : 0;
  if (!has_read_prompt_) report_prompt(assignment.tokens, rows, counters);
  int accepted = 0;
  if (assignment.tokens == pending && request_.max_tokens == 0) {
    finish(FinishReason::TokenLimit);
  } else if (assignment.tokens == pending) {
    for (;; ++accepted) {
      const Token token = generate(rows[last_row + accepted], scratch);
      if (outcome_ || accepted == assignment.draft || token != draft_[accepted]) break;
    }
    counters.generated_tokens += accepted + 1;
    draft_.clear();
  }
  state_->commit(assignment.tokens + accepted);

  if (assignment.draft > 0) speculation_->record(assignment.draft, accepted);
  timings_.drafted_tokens += assignment.draft;
  timings_.accepted_draft_tokens += accepted;
  counters.drafted_tokens += assignment.draft;
  counters.accepted_draft_tokens += accepted;
  if (!outcome_ && has_read_prompt_ && token_count() == setting_.context_length) shift_context();
  update_task();
}

void Job::report_prompt(int count, const OutputRows& rows, EngineCounters& counters) {
  const int end = position() + count;
  if (end <= prompt_done_) return;
  PromptEvent event{.total_tokens = timings_.prompt_tokens,
                    .cached_tokens = timings_.cached_tokens,
                    .done_tokens = source_.empty() ? end : timings_.prompt_tokens};
  for (int read = prompt_done_; is_scoring_prompt() && read < std::min(end, token_count() - 1);
       ++read) {
    event.scores.push_back(
        score_token(rows[read - position()].row, tokens_[read + 1], *request_.prompt_logprobs));
  }
  counters.prompt_tokens += event.done_tokens - prompt_done_;
  prompt_done_ = end;
  has_read_prompt_ = end == token_count();
  timings_.prompt_seconds = seconds_since(started_.value_or(submitted_));
  replied_ = Clock::now();
  channel_->push(std::move(event));
}

Token Job::generate(const Logits& logits, SamplerScratch& scratch) {
  TokenConstraint* constraint = request_.constraint.get();
  const std::span<const uint64_t> allowed =
      constraint ? constraint->allowed_tokens() : std::span<const uint64_t>();
  const Token token = sampler_.choose(logits, allowed, scratch);
  if (constraint) constraint->accept(token);
  TokenEvent event{.token = token};
  if (request_.logprobs) event.score = score_token(logits.row, token, *request_.logprobs);

  tokens_.push_back(token);
  if (++timings_.generated_tokens > 1) timings_.generation_seconds = seconds_since(replied_);
  const bool at_limit = timings_.generated_tokens == request_.max_tokens;
  const bool is_full = token_count() == setting_.context_length && !request_.shift_context_after;
  event.text = writer_.push(token, at_limit || is_full);
  channel_->push(std::move(event));

  if (const std::optional<FinishReason> ending = writer_.ending()) {
    finish(*ending);
  } else if (at_limit || is_full) {
    finish(at_limit ? FinishReason::TokenLimit : FinishReason::ContextFull);
  }
  return token;
}

void Job::shift_context() {
  // The tokens that stay are read again at their new positions, which is exact for every model.
  const int kept = std::min(request_.shift_context_after.value_or(0), token_count() / 2);
  const int dropped = std::max((token_count() - kept) / 2, 1);
  tokens_.erase(tokens_.begin() + kept, tokens_.begin() + kept + dropped);
  if (kept >= state_->earliest_position() && kept <= position()) {
    state_->truncate(std::min(kept, token_count() - 1));
  } else {
    state_->clear();
  }
  snapshots_.clear();
  speculation_.reset();
  suspect_until_ = 0;
  ++timings_.context_shifts;
}

void Job::become_suspect() { suspect_until_ = token_count(); }

void Job::finish(FinishReason reason, std::optional<Error> error) {
  outcome_ = FinishEvent{reason, writer_.stop_string(), std::move(error)};
}

void Job::send_outcome() {
  FinishEvent event = outcome_.value_or(FinishEvent());
  event.timings = timings_;
  channel_->push(std::move(event));
}

}  // namespace myna
