#include "text/reply/constraint.h"

#include <algorithm>

#include "text/utf8.h"

namespace myna::reply {
namespace {

/// The budget gives way for so many tokens, to finish a character.
constexpr int most_continuation_bytes = 3;

}  // namespace

Constraint::Constraint(std::shared_ptr<const Plan> plan)
    : plan_(std::move(plan)), tokenizer_(plan_->dialect->tokenizer()), reader_(plan_->reading) {
  if (!reader_.is_reasoning()) start_walks(plan_->at_start);
}

void Constraint::start_walks(const std::vector<Course>& courses) {
  for (const Course& course : courses) {
    Walk& walk = walks_.emplace_back(Walk{course.lead});
    if (!course.grammar) continue;
    // If the prompt's text is no start of the answer, the answer starts after it.
    walk.matcher.emplace(*course.grammar).accept_text(course.written);
  }
}

bool Constraint::is_over_budget() const {
  const int excess = reasoning_tokens_ - plan_->reasoning_budget;
  return reader_.is_reasoning() && plan_->reasoning_budget >= 0 && excess >= 0 &&
         (utf8::unfinished_length(text_) == 0 || excess >= most_continuation_bytes);
}

std::span<const uint64_t> Constraint::allowed_tokens() {
  if (walks_.empty() && is_over_budget()) {
    closing_ = plan_->dialect->encode(plan_->dialect->format().reasoning_close);
    walks_.push_back({closing_});
  }
  mask_.clear();
  if (!walks_.empty()) mask_.resize((tokenizer_.size() + 63) / 64);
  for (Walk& walk : walks_) {
    if (!walk.lead.empty()) {
      mask_[walk.lead[0] / 64] |= uint64_t{1} << (walk.lead[0] % 64);
    } else if (walk.matcher) {
      const std::span<const uint64_t> allowed = walk.matcher->allowed_tokens();
      for (size_t i = 0; i < std::min(allowed.size(), mask_.size()); ++i) mask_[i] |= allowed[i];
    }
  }
  if (!walks_.empty()) return mask_;

  for (const Token token : plan_->dialect->turning_tokens()) ban_if_bad_turn(token);
  if (reader_.is_undecided()) ban_bad_turns(reader_, plan_->dialect->sorted_tokens(), 0);
  if (is_answer_held()) {
    for (const Token token : tokenizer_.special_tokens().end_of_generation) ban(token);
  }
  return mask_;
}

/// The tokens share their first `depth` bytes, which the reader has read.
void Constraint::ban_bad_turns(const Reader& reader, std::span<const Token> sorted, size_t depth) {
  while (!sorted.empty() && tokenizer_.piece(sorted[0]).size() == depth) sorted = sorted.subspan(1);
  while (!sorted.empty()) {
    const char byte = tokenizer_.piece(sorted[0])[depth];
    const auto end = std::partition_point(sorted.begin(), sorted.end(), [&](Token token) {
      return tokenizer_.piece(token)[depth] == byte;
    });
    const std::span<const Token> group(sorted.begin(), end);
    sorted = sorted.subspan(group.size());

    Reader trial = reader;
    trial.push({&byte, 1});
    if (trial.calls_start() || trial.reasoning_end() != reader_.reasoning_end()) {
      for (const Token token : group) ban_if_bad_turn(token);
    } else if (trial.is_undecided()) {
      ban_bad_turns(trial, group, depth + 1);
    }
  }
}

void Constraint::ban_if_bad_turn(Token token) {
  const std::string_view piece = tokenizer_.piece(token);
  Reader trial = reader_;
  trial.push(piece);
  if (is_answer_held()) {
    const size_t end = trial.reasoning_end();
    if (end != reader_.reasoning_end() && end < text_.size() + piece.size()) ban(token);
    return;
  }
  const std::optional<size_t> start = trial.calls_start();
  if (start && plan_->forbids_calls) return ban(token);
  if (!start || !plan_->calls) return;
  GrammarMatcher& matcher =
      trial_matcher_ ? *trial_matcher_ : trial_matcher_.emplace(*plan_->calls);
  const GrammarMatcher::Position beginning = matcher.position();
  const size_t kept = std::min(*start, text_.size());
  if (!matcher.accept_text(text_.substr(kept).append(piece.substr(*start - kept)))) ban(token);
  matcher.rewind(beginning);
}

void Constraint::ban(Token token) {
  if (mask_.empty()) mask_.assign((tokenizer_.size() + 63) / 64, ~uint64_t{0});
  mask_[token / 64] &= ~(uint64_t{1} << (token % 64));
}

void Constraint::accept(Token token) {
  const std::vector<Token>& markers = plan_->dialect->marker_tokens();
  const bool is_shown =
      !tokenizer_.is_special(token) || std::binary_search(markers.begin(), markers.end(), token);
  const std::string_view piece = is_shown ? tokenizer_.piece(token) : "";
  const bool was_reasoning = reader_.is_reasoning();
  const bool was_free = walks_.empty();
  reasoning_tokens_ += was_reasoning;
  text_ += piece;
  reader_.push(piece);
  reader_.take_deltas();
  advance_walks(token);

  if (reader_.is_reasoning() != was_reasoning) {
    walks_.clear();
    if (was_reasoning) start_walks(plan_->after_reasoning);
  }
  const std::optional<size_t> start = reader_.calls_start();
  if (was_free && walks_.empty() && start && plan_->calls) {
    GrammarMatcher matcher(*plan_->calls);
    if (matcher.accept_text(text_.substr(*start)))
      walks_.push_back({.matcher = std::move(matcher)});
  }
}

void Constraint::advance_walks(Token token) {
  std::vector<Walk> going;
  for (Walk& walk : walks_) {
    if (walk.lead.empty() ? !walk.matcher || !walk.matcher->accept(token) : walk.lead[0] != token) {
      continue;
    }
    if (!walk.lead.empty()) walk.lead = walk.lead.subspan(1);
    if (!walk.lead.empty() || walk.matcher) going.push_back(std::move(walk));
  }
  walks_ = std::move(going);
}

}  // namespace myna::reply
