#include "text/reply/reader.h"

#include <utility>

namespace myna::reply {

Reader::Reader(const ReadingRules& rules)
    : rules_(&rules),
      follows_marker_(rules.start != ReadingRules::Start::Open && !rules.continues_text),
      is_reasoning_(rules.start == ReadingRules::Start::Reasoning) {}

void Reader::push(std::string_view text, bool is_last) {
  pending_ += text;
  pushed_ += text.size();
  is_last_ = is_last;
  std::string_view rest = pending_;
  while (call_ ? read_call(rest) : read_prose(rest)) {
  }
  pending_.erase(0, is_last ? pending_.size() : pending_.size() - rest.size());
  if (is_last && !follows_marker_) emit_prose("");
}

std::vector<ReplyDelta> Reader::take_deltas() { return std::exchange(deltas_, {}); }

bool Reader::read_prose(std::string_view& text) {
  if (text.empty()) return false;
  if (is_space(text[0])) {
    spaces_ += text[0];
    text.remove_prefix(1);
    return true;
  }
  const Outcome marker = take_marker(text);
  if (marker == Outcome::No) {
    emit_prose(text.substr(0, 1));
    text.remove_prefix(1);
    at_boundary_ = false;
    section_ = nullptr;
  }
  return marker != Outcome::Maybe;
}

bool Reader::read_call(std::string_view& text) {
  std::string json;
  const Progress progress = call_ ? call_->read(text, is_last_, json) : Progress::Done;
  emit(ReplyDelta::Kind::Call, json);
  if (progress == Progress::Waiting) return false;
  call_.reset();
  return true;
}

Match::Outcome Reader::take_marker(std::string_view& text) {
  if (is_reasoning_) return take_reasoning_marker(text);
  if (rules_->text_is_verbatim && !at_boundary_) return Outcome::No;
  Outcome outcome = section_ ? take_section_marker(*section_, text) : Outcome::No;
  if (outcome == Outcome::No && at_boundary_ && rules_->reads_reasoning) {
    outcome = take_reasoning_marker(text);
  }
  for (const Pattern& marker : rules_->format->ignored) {
    if (outcome == Outcome::No) outcome = take_dropped(marker, text);
  }
  return outcome == Outcome::No && !rules_->tools.empty() ? take_first_call(text) : outcome;
}

Match::Outcome Reader::take_reasoning_marker(std::string_view& text) {
  const Format& format = *rules_->format;
  const Match marker =
      try_match(is_reasoning_ ? format.reasoning_close : format.reasoning_open, text);
  if (marker.outcome != Outcome::Yes) return marker.outcome;
  if (rules_->reasoning_in_text) emit_prose(text.substr(0, marker.length));
  pass_marker(marker.length, text);
  follows_marker_ = !rules_->reasoning_in_text;
  if (is_reasoning_) reasoning_end_ = pushed_ - text.size();
  is_reasoning_ = !is_reasoning_;
  return Outcome::Yes;
}

Match::Outcome Reader::take_dropped(const Pattern& marker, std::string_view& text) {
  const Match found = try_match(marker, text);
  if (found.outcome == Outcome::Yes) pass_marker(found.length, text);
  return found.outcome;
}

Match::Outcome Reader::take_section_marker(const CallSyntax& syntax, std::string_view& text) {
  for (const CallForm& form : syntax.forms) {
    const Match head = try_match(form.later_head, text);
    if (head.outcome == Outcome::Yes) open_call(syntax, head, text);
    if (head.outcome != Outcome::No) return head.outcome;
  }
  return take_dropped(syntax.close, text);
}

Match::Outcome Reader::take_first_call(std::string_view& text) {
  for (const CallSyntax& syntax : rules_->format->calls) {
    for (const CallForm& form : syntax.forms) {
      if (!at_boundary_ && !has_marker(form)) continue;
      const Match head = try_match(form.first_head, text);
      const bool is_sure = head.outcome == Outcome::Yes || (has_marker(form) && head.literals > 0);
      if (is_sure && !calls_start_) calls_start_ = pushed_ - text.size();
      if (head.outcome == Outcome::Yes) open_call(syntax, head, text);
      if (head.outcome != Outcome::No) return head.outcome;
    }
  }
  return Outcome::No;
}

Match Reader::try_match(const Pattern& pattern, std::string_view text) const {
  Match found = match(pattern, text, rules_->tools);
  const bool is_hopeless = found.outcome == Outcome::Maybe && is_last_;
  const bool is_absent = found.outcome == Outcome::Yes && found.length == 0;
  if (is_hopeless || is_absent) found.outcome = Outcome::No;
  return found;
}

void Reader::open_call(const CallSyntax& syntax, const Match& head, std::string_view& text) {
  pass_marker(head.length, text);
  section_ = &syntax;
  call_.emplace(syntax, *head.tool);
  open_part_ = ReplyDelta::Kind::Call;
  deltas_.push_back({.kind = ReplyDelta::Kind::Call, .opens_part = true, .name = head.tool->name});
}

void Reader::pass_marker(size_t length, std::string_view& text) {
  text.remove_prefix(length);
  spaces_.clear();
  follows_marker_ = at_boundary_ = true;
  section_ = nullptr;
}

void Reader::emit_prose(std::string_view text) {
  const bool is_apart = is_reasoning_ && !rules_->reasoning_in_text;
  const auto kind = is_apart ? ReplyDelta::Kind::Reasoning : ReplyDelta::Kind::Text;
  if (!std::exchange(follows_marker_, false)) emit(kind, spaces_);
  spaces_.clear();
  emit(kind, text);
}

void Reader::emit(ReplyDelta::Kind kind, std::string_view text) {
  if (text.empty()) return;
  const bool opens_part = std::exchange(open_part_, kind) != kind;
  if (opens_part || deltas_.empty()) deltas_.push_back({.kind = kind, .opens_part = opens_part});
  deltas_.back().text += text;
}

}  // namespace myna::reply
