#include "engine/job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/retry.h"
#include "engine/sampling/logits.h"
#include "engine/speculation/verify.h"

namespace myna {
namespace {

/// With more tokens to read again than this, a reply is scheduled as a prompt is.
constexpr int most_pending_in_stream = 64;
/// A recurrent state reads a partly rejected draft again, and more drafts would add to that.
constexpr int most_pending_with_draft = 4;
/// A later prompt may part from a reply anywhere. With the tokens of one draft, this makes 64.
constexpr int reply_snapshot_spacing = 48;

SamplingOptions with_end_tokens_banned(const Request& request, const Tokenizer* tokenizer) {
  SamplingOptions options = request.sampling;
  if (!request.ignore_eos || tokenizer == nullptr) return options;
  for (const Token token : tokenizer->special_tokens().end_of_generation) {
    options.logit_bias.push_back({token, -INFINITY});
  }
  return options;
}

}  // namespace

Job::Job(Request request, const JobSetting& setting, std::shared_ptr<EventChannel> channel)
    : request_(std::move(request)),
      setting_(setting),
      channel_(std::move(channel)),
      source_(setting.decoder_start.empty() ? std::vector<Token>() : std::move(request_.prompt)),
      tokens_(source_.empty() ? std::move(request_.prompt) : std::vector(setting.decoder_start)),
      sampler_(with_end_tokens_banned(request_, setting.tokenizer), tokens_, setting.tokenizer),
      writer_(request_, setting.tokenizer, !source_.empty()) {
  timings_.prompt_tokens = static_cast<int>(source_.empty() ? tokens_.size() : source_.size());
  // An encoder's reply is no longer than its decoder's context.
  if (!source_.empty()) request_.shift_context_after.reset();
  if (request_.embeds && setting.embedder) {
    embedding_.emplace(*setting.embedder, token_count(), request_.first_row.value_or(0));
    request_.max_tokens = 0;
  }
  update_task();
}

bool Job::uses_cache() const {
  if (embedding_ && embedding_->skippable_tokens() == 0) return false;
  return request_.cache_prompt && source_.empty();
}

bool Job::is_scoring_prompt() const { return request_.prompt_logprobs && !has_read_prompt_; }

std::span<const Token> Job::skippable_tokens() const {
  if (embedding_) return tokens().first(embedding_->skippable_tokens());
  return tokens().first(is_scoring_prompt() ? prompt_done_ : token_count() - 1);
}

void Job::update_task() {
  pending = token_count() - position();
  const auto snapshot = snapshots_.upper_bound(position());
  piece_limit = snapshot == snapshots_.end() ? pending : snapshot->first - position();
  // So that the pieces of a mean, and with them its bits, do not depend on other requests.
  is_indivisible = embedding_.has_value();
  if (is_indivisible) piece_limit = std::min(piece_limit, setting_.step_tokens);
  draft = static_cast<int>(draft_.tokens.size());
  is_streaming = has_read_prompt_ && pending <= most_pending_in_stream;
  scores_every_token = is_scoring_prompt();
  is_paused = channel_->is_full();
  runs_alone = position() < suspect_until_;
}

void Job::resume(SequenceState state, SnapshotPlaces snapshots, EngineCounters& counters) {
  state_ = std::move(state);
  snapshots_ = std::move(snapshots);
  last_snapshot_ = position();
  if (!started_) {
    started_.emplace();
    timings_.queue_seconds = submitted_.seconds();
  }
  if (!has_read_prompt_ && position() > prompt_done_) {
    timings_.cached_tokens += position() - prompt_done_;
    counters.cached_tokens += position() - prompt_done_;
    prompt_done_ = position();
  }
  update_task();
}

std::optional<SequenceState> Job::give_up_state() {
  draft_ = {};
  std::optional<SequenceState> state = std::exchange(state_, std::nullopt);
  update_task();
  return state;
}

std::optional<PrefixCache::Worth> Job::take_snapshot_turn() {
  const auto place = snapshots_.find(position());
  const bool is_due = has_read_prompt_ ? position() - last_snapshot_ >= reply_snapshot_spacing
                                       : place != snapshots_.end();
  if (!is_due) return std::nullopt;
  last_snapshot_ = position();
  return has_read_prompt_ ? PrefixCache::Worth::Passing : place->second;
}

std::optional<DraftWish> Job::draft_wish(int most) {
  if (!has_read_prompt_ || pending > most_pending_with_draft || !draft_.tokens.empty()) return {};
  // The step gives one more token than it keeps of the draft.
  most = std::min(most, setting_.context_length - token_count() - 1);
  if (request_.max_tokens >= 0) {
    most = std::min(most, request_.max_tokens - timings_.generated_tokens - 1);
  }
  if (most <= 0) return {};
  return DraftWish{{tokens_, &sampler_, state(), uses_cache()}, &draft_, most};
}

Piece Job::piece(const Assignment& assignment) {
  const std::span<const Token> known = tokens().subspan(position(), assignment.tokens);
  if (embedding_) {
    const std::span<const TokenSpan> spans = embedding_->spans(position(), assignment.tokens);
    embedding_rows_ = spans.size();
    return {state(), known, 0, spans};
  }
  const std::vector<Token>& guessed = draft_.tokens;
  step_tokens_.assign(known.begin(), known.end());
  step_tokens_.insert(step_tokens_.end(), guessed.begin(), guessed.begin() + assignment.draft);
  const bool samples =
      assignment.tokens == pending && (request_.max_tokens != 0 || !request_.wanted_logits.empty());
  const int outputs = is_scoring_prompt() ? assignment.tokens : samples + assignment.draft;
  Draw draw = outputs > 0 ? sampler_.next_draw() : Draw{};
  draw.goes_on = timings_.generated_tokens + 1 != request_.max_tokens &&
                 token_count() + 1 < setting_.context_length;
  return {.state = state(), .tokens = step_tokens_, .outputs = outputs, .draw = draw};
}

int Job::candidates_needed(const Assignment& assignment) const {
  if (is_scoring_prompt() || request_.logprobs || request_.constraint) return 0;
  if (!request_.wanted_logits.empty()) return 0;
  return sampler_.candidates_needed(assignment.draft > 0);
}

int Job::absorb(const Assignment& assignment, const OutputRows& rows, SamplerScratch& scratch,
                EngineCounters& counters) {
  const size_t last_row = is_scoring_prompt() ? assignment.tokens - 1 : 0;
  if (!has_read_prompt_) report_prompt(assignment.tokens, rows, counters);
  int accepted = 0;
  if (assignment.tokens == pending && request_.max_tokens == 0) {
    finish_without_reply(rows, last_row);
  } else if (assignment.tokens == pending) {
    accepted = verify_draft(std::span(draft_.tokens).first(assignment.draft),
                            [&](int kept) { return generate(rows[last_row + kept], scratch); });
    counters.generated_tokens += accepted + 1;
    draft_.tokens.clear();
  }
  state_->commit_and_hold(assignment.tokens + accepted);

  counters.drafts += assignment.draft > 0;
  timings_.drafted_tokens += assignment.draft;
  timings_.accepted_draft_tokens += accepted;
  counters.drafted_tokens += assignment.draft;
  counters.accepted_draft_tokens += accepted;
  if (!outcome_ && has_read_prompt_ && token_count() == setting_.context_length) shift_context();
  update_task();
  return accepted;
}

void Job::finish_without_reply(const OutputRows& rows, size_t last_row) {
  std::vector<float> embedding;
  for (const Token token : request_.wanted_logits) {
    embedding.push_back(rows[last_row].row[token]);
    check_logit(embedding.back());
  }
  if (embedding_ && setting_.embedder) {
    embedding = embedding_->finish(request_.normalises.value_or(setting_.embedder->normalises));
  }
  outcome_ = FinishEvent{.reason = FinishReason::TokenLimit, .embedding = std::move(embedding)};
}

void Job::report_prompt(int count, const OutputRows& rows, EngineCounters& counters) {
  const int end = position() + count;
  if (end <= prompt_done_) return;
  if (embedding_) {
    // After a preemption a piece may begin with tokens whose rows it has already.
    const size_t repeated = embedding_rows_ - std::min<size_t>(embedding_rows_, end - prompt_done_);
    embedding_->absorb(rows.values(embedding_rows_).subspan(repeated * rows.width));
  }
  PromptEvent event{.total_tokens = timings_.prompt_tokens,
                    .cached_tokens = timings_.cached_tokens,
                    .done_tokens = source_.empty() ? end : timings_.prompt_tokens};
  for (int read = prompt_done_; is_scoring_prompt() && read < std::min(end, token_count() - 1);
       ++read) {
    event.scores.push_back(
        score_token(rows[read - position()].row, tokens_[read + 1], *request_.prompt_logprobs));
  }
  if (source_.empty() || prompt_done_ == 0) {
    counters.prompt_tokens += event.done_tokens - prompt_done_;
  }
  prompt_done_ = end;
  has_read_prompt_ = end == token_count();
  timings_.prompt_seconds = started_.value_or(submitted_).seconds();
  replied_ = {};
  channel_->push(std::move(event));
}

std::optional<Token> Job::generate(const Logits& logits, SamplerScratch& scratch) {
  TokenConstraint* constraint = request_.constraint.get();
  const std::span<const uint64_t> allowed =
      constraint ? constraint->allowed_tokens() : std::span<const uint64_t>();
  const Token token = sampler_.choose(logits, allowed, scratch);
  if (constraint) constraint->accept(token);
  TokenEvent event{.token = token};
  if (request_.logprobs) event.score = score_token(logits.row, token, *request_.logprobs);

  tokens_.push_back(token);
  if (++timings_.generated_tokens > 1) timings_.generation_seconds = replied_.seconds();
  const bool at_limit = timings_.generated_tokens == request_.max_tokens;
  const bool is_full = token_count() == setting_.context_length && !request_.shift_context_after;
  event.text = writer_.push(token, at_limit || is_full);
  channel_->push(std::move(event));

  if (const std::optional<FinishReason> ending = writer_.ending()) {
    finish(*ending);
  } else if (at_limit || is_full) {
    finish(at_limit ? FinishReason::TokenLimit : FinishReason::ContextFull);
  }
  return outcome_ ? std::nullopt : std::optional(token);
}

void Job::shift_context() {
  // The tokens that stay are read again at their new positions, which is exact for every model.
  const int most_kept = token_count() - std::max(token_count() / 8, 2);
  const int asked = request_.shift_context_after.value_or(0);
  const int begins = setting_.tokenizer && setting_.tokenizer->special_tokens().begin == tokens_[0];
  const int kept =
      std::min(asked < 0 ? timings_.prompt_tokens : std::max(asked, begins), most_kept);
  const int dropped = std::max((token_count() - kept) / 2, 1);
  tokens_.erase(tokens_.begin() + kept, tokens_.begin() + kept + dropped);
  if (kept >= state_->earliest_position() && kept <= position()) {
    state_->truncate(std::min(kept, token_count() - 1));
  } else {
    state_->clear();
  }
  snapshots_.clear();
  last_snapshot_ = position();
  draft_ = {};
  suspect_until_ = 0;
  ++timings_.context_shifts;
}

void Job::become_suspect() { suspect_until_ = token_count(); }

void Job::finish(FinishReason reason, std::optional<Error> error) {
  outcome_ = FinishEvent{reason, writer_.stop_string(), std::move(error)};
}

void Job::send_outcome() {
  FinishEvent event = std::move(outcome_).value_or(FinishEvent());
  event.timings = timings_;
  retry_until_allocated([&] { channel_->push(event); });
}

}  // namespace myna
