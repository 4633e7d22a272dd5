#include "server/reply_builder.h"

#include "server/call.h"
#include "text/reply_format.h"

namespace myna::server {
namespace {

Part::Kind part_kind(ReplyDelta::Kind kind) {
  if (kind == ReplyDelta::Kind::Text) return Part::Kind::Text;
  return kind == ReplyDelta::Kind::Call ? Part::Kind::Call : Part::Kind::Reasoning;
}

}  // namespace

ReplyBuilder::ReplyBuilder(const Job& job, size_t index)
    : reply_{.index = index, .prompt_index = index / job.copies},
      line_limits_(job.line_limits),
      end_of_turn_(job.end_of_turn) {
  if (job.plan) parser_ = std::make_shared<ReplyParser>(job.plan->make_parser());
}

void ReplyBuilder::add(Event event, const Listener& listener) {
  if (const auto* prompt = std::get_if<PromptEvent>(&event)) add_prompt(*prompt, listener);
  if (auto* token = std::get_if<TokenEvent>(&event)) add_token(*token, listener);
  if (auto* end = std::get_if<FinishEvent>(&event)) finish(std::move(*end), listener);
}

void ReplyBuilder::add_prompt(const PromptEvent& event, const Listener& listener) {
  // A request that was preempted reads its prompt again, which is no news.
  if (prompt_end_) return;
  const Clock::time_point now = Clock::now();
  Timings& timings = reply_.finish.timings;
  timings.prompt_tokens = event.total_tokens;
  timings.cached_tokens = event.cached_tokens;
  timings.prompt_seconds = std::chrono::duration<double>(now - started_).count();
  reply_.prompt_scores.insert(reply_.prompt_scores.end(), event.scores.begin(), event.scores.end());
  if (event.done_tokens == event.total_tokens) prompt_end_ = now;
  if (listener.on_prompt) listener.on_prompt(reply_, event);
}

void ReplyBuilder::add_token(TokenEvent& event, const Listener& listener) {
  Timings& timings = reply_.finish.timings;
  ++timings.generated_tokens;
  timings.generation_seconds =
      std::chrono::duration<double>(Clock::now() - prompt_end_.value_or(started_)).count();
  reply_.tokens.push_back(event.token);
  if (event.score) reply_.scores.push_back(*event.score);

  const bool is_cut = cut_at_line_limits(event.text);
  std::vector<ReplyDelta> pieces;
  if (parser_) {
    pieces = parser_->push(event.text);
    reply_.reasoning_tokens += parser_->is_reasoning();
  } else if (!event.text.empty()) {
    pieces.push_back({.opens_part = reply_.parts.empty(), .text = event.text});
  }
  const Step step = add_pieces(pieces, &event);
  if (listener.on_step) listener.on_step(reply_, step);
  if (is_cut) finish({.reason = FinishReason::TokenLimit, .timings = timings}, listener);
}

Step ReplyBuilder::add_pieces(const std::vector<ReplyDelta>& pieces, const TokenEvent* token) {
  Step step{token};
  // The deltas refer to the parts, which therefore must not move.
  reply_.parts.reserve(reply_.parts.size() + pieces.size());
  for (const ReplyDelta& piece : pieces) {
    if (piece.opens_part) reply_.parts.push_back({.kind = part_kind(piece.kind)});
    Part& part = reply_.parts.back();
    if (piece.opens_part && part.kind == Part::Kind::Call) {
      part.call_name = piece.name;
      part.call_id = random_id("call_");
      part.call_index = reply_.calls++;
    }
    part.text += piece.text;
    step.deltas.push_back({part, piece.opens_part, piece.text});
  }
  return step;
}

void ReplyBuilder::finish(FinishEvent event, const Listener& listener) {
  if (event.error) throw Error(*event.error);
  const std::vector<ReplyDelta> held = parser_ ? parser_->finish() : std::vector<ReplyDelta>();
  const Step step = add_pieces(held, nullptr);
  if (!held.empty() && listener.on_step) listener.on_step(reply_, step);
  if (event.stop_string == end_of_turn_) {
    event.reason = FinishReason::EndToken;
    event.stop_string.clear();
  }
  reply_.is_finished = true;
  reply_.finish = std::move(event);
  if (listener.on_finish) listener.on_finish(reply_);
}

bool ReplyBuilder::cut_at_line_limits(std::string& text) {
  const bool is_late =
      line_limits_.max_milliseconds > 0 &&
      reply_.finish.timings.generation_seconds * 1e3 > line_limits_.max_milliseconds;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_blank = text[i] == ' ' || text[i] == '\t' || text[i] == '\r';
    const bool is_outdented = !is_blank && indent_ >= 0 && indent_ < line_limits_.least_indent;
    if (text[i] == '\n' ? is_late : is_outdented) {
      text.resize(i);
      return true;
    }
    indent_ = text[i] == '\n' ? 0 : is_blank && indent_ >= 0 ? indent_ + 1 : -1;
  }
  return false;
}

}  // namespace myna::server
