#include "text/reply/call_reader.h"

#include <algorithm>

namespace myna::reply {
namespace {

/// Longer bare text is not true, false or null.
constexpr size_t longest_keyword = 8;

Types type_of_json(std::string_view json) {
  switch (json[0]) {
    case '"': return types::string;
    case '{': return types::object;
    case '[': return types::array;
    case 'n': return types::null;
    case 't':
    case 'f': return types::boolean;
    default: return types::number;
  }
}

/// The length of what is left of the text without its last `held` bytes, in whole characters.
size_t length_before(std::string_view text, size_t held) {
  size_t length = text.size() - std::min(held, text.size());
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  return length;
}

}  // namespace

CallReader::CallReader(const CallSyntax& syntax, const Tool& tool)
    : syntax_(&syntax),
      tool_(&tool),
      state_(syntax.arguments.empty() ? State::Object : State::NextArgument),
      literal_(syntax.quote) {}

Progress CallReader::read(std::string_view& text, bool is_last, std::string& json) {
  Step step;
  while (!step) {
    switch (state_) {
      case State::Object:
      case State::Literal: step = read_literal(text, is_last, json); break;
      case State::NextArgument: step = read_next_argument(text, json); break;
      case State::BareStart: step = read_bare_start(text); break;
      case State::Bare: step = read_bare(text, is_last, json); break;
      case State::ArgumentTail: step = read_argument_tail(text); break;
      case State::CallTail: step = read_call_tail(text); break;
    }
  }
  return *step;
}

CallReader::Step CallReader::read_literal(std::string_view& text, bool is_last, std::string& json) {
  const Progress progress = literal_.read(text, is_last, json);
  if (progress != Progress::Done) return progress;
  state_ = state_ == State::Object ? State::CallTail : State::ArgumentTail;
  return {};
}

Match CallReader::match_call_tail(std::string_view text) const {
  Match best{.outcome = Match::Outcome::No};
  for (const CallForm& form : syntax_->forms) {
    const Match tail = match(form.tail, text, {tool_, 1});
    if (tail.outcome != Match::Outcome::No) return tail;
    if (tail.length > best.length) best = tail;
  }
  return best;
}

Progress CallReader::read_call_tail(std::string_view& text) const {
  text = trim_start(text);
  const Match tail = match_call_tail(text);
  if (tail.outcome == Match::Outcome::Maybe) return Progress::Waiting;
  text.remove_prefix(tail.length);
  return Progress::Done;
}

CallReader::Step CallReader::read_next_argument(std::string_view& text, std::string& json) {
  text = trim_start(text);
  const Match tail = match_call_tail(text);
  if (tail.literals > 0) {
    json += has_arguments_ ? "}" : "{}";
    state_ = State::CallTail;
    return {};
  }
  if (tail.outcome == Match::Outcome::Maybe) return Progress::Waiting;

  const Match separator = match(syntax_->argument_separator, text);
  if (separator.outcome == Match::Outcome::Maybe) return Progress::Waiting;
  if (separator.outcome == Match::Outcome::Yes && separator.length > 0) {
    text.remove_prefix(separator.length);
    return {};
  }
  for (const ArgumentForm& form : syntax_->arguments) {
    const Match head = match(form.head, text);
    if (head.outcome == Match::Outcome::No) continue;
    if (head.outcome == Match::Outcome::Maybe) return Progress::Waiting;
    json += has_arguments_ ? ",\"" : "{\"";
    append_escaped(json, head.key);
    json += "\":";
    has_arguments_ = true;
    form_ = &form;
    const ArgumentKind& kind = tool_->argument(head.key);
    types_ = form.slot == Piece::Kind::String ? types::string : kind.types;
    listed_strings_ = kind.listed_strings;
    literal_ = LiteralReader(syntax_->quote);
    state_ = form.slot == Piece::Kind::Value ? State::Literal : State::BareStart;
    text.remove_prefix(head.length);
    return {};
  }
  return Progress::Broken;
}

CallReader::Step CallReader::read_bare_start(std::string_view& text) {
  const Match::Outcome space = match_literal(form_->before, text);
  if (space == Match::Outcome::Maybe) return Progress::Waiting;
  if (space == Match::Outcome::Yes) text.remove_prefix(form_->before.size());
  untyped_.emplace();
  state_ = State::Bare;
  return {};
}

CallReader::Step CallReader::read_bare(std::string_view& text, bool is_last, std::string& json) {
  const std::string_view closer = first_literal(form_->tail);
  const size_t end = text.find(closer);
  if (end == std::string_view::npos) {
    const size_t ready = length_before(text, is_last ? 0 : form_->after.size() + closer.size() - 1);
    add_bare_text(text.substr(0, ready), is_last, json);
    text.remove_prefix(ready);
    return Progress::Waiting;
  }
  std::string_view value = text.substr(0, end);
  if (value.ends_with(form_->after)) value.remove_suffix(form_->after.size());
  add_bare_text(value, false, json);
  end_bare_text(json);
  text.remove_prefix(end);
  state_ = State::ArgumentTail;
  return {};
}

void CallReader::add_bare_text(std::string_view text, bool is_surely_string, std::string& json) {
  if (!untyped_) return append_escaped(json, text);
  *untyped_ += text;
  const bool is_past_keywords = untyped_->size() > longest_keyword &&
                                (types_ & ~(types::boolean | types::null)) == types::string;
  if (!is_surely_string && types_ != types::string && !is_past_keywords) return;
  json += '"';
  append_escaped(json, *untyped_);
  untyped_.reset();
}

void CallReader::end_bare_text(std::string& json) {
  add_bare_text(
      "",
      std::find(listed_strings_.begin(), listed_strings_.end(), untyped_) != listed_strings_.end(),
      json);
  if (untyped_) {
    std::string_view rest = *untyped_;
    std::string value;
    const bool is_literal =
        literal_.read(rest, true, value) == Progress::Done && trim(rest).empty();
    const bool may_be_string = (types_ & types::string) != 0;
    if (is_literal && (!may_be_string || (type_of_json(value) & types_ & ~types::string) != 0)) {
      json += value;
      return;
    }
    add_bare_text("", true, json);
  }
  json += '"';
}

CallReader::Step CallReader::read_argument_tail(std::string_view& text) {
  text = trim_start(text);
  const Match tail = match(form_->tail, text);
  if (tail.outcome == Match::Outcome::Maybe) return Progress::Waiting;
  if (tail.outcome == Match::Outcome::No) return Progress::Broken;
  text.remove_prefix(tail.length);
  state_ = State::NextArgument;
  return {};
}

}  // namespace myna::reply
