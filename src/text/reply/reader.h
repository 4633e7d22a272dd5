// Splits a reply into reasoning, text and calls. Each decision rests only on the text up to some
// point, and waits until that has come, so the way in which the text is cut cannot matter.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/reply/call_reader.h"
#include "text/reply_format.h"

namespace myna::reply {

struct ReadingRules {
  enum class Start {
    Open,       ///< Reasoning may come first.
    Reasoning,  ///< The prompt has opened it.
    Answer,     ///< The prompt has closed it.
  };

  const Format* format = nullptr;
  std::vector<Tool> tools;
  Start start = Start::Open;
  bool continues_text = false;  ///< Of a message in the prompt, so white space comes as it is.
  bool reads_reasoning = true;
  bool reasoning_in_text = false;
  bool text_is_verbatim = false;  ///< Once text has begun, it holds no markers.
};

/// Cheap to copy, so that a copy can try out some more text.
class Reader {
 public:
  /// The rules must outlive it.
  explicit Reader(const ReadingRules& rules);

  void push(std::string_view text, bool is_last = false);
  std::vector<ReplyDelta> take_deltas();

  bool is_reasoning() const { return is_reasoning_; }
  /// Whether the text ends in what may be the start of a marker.
  bool is_undecided() const { return !pending_.empty(); }
  /// The offset of the first call, as soon as nothing else could start there.
  std::optional<size_t> calls_start() const { return calls_start_; }
  /// The offset after the marker that last closed the reasoning.
  size_t reasoning_end() const { return reasoning_end_; }

 private:
  using Outcome = Match::Outcome;

  /// Each of these two gives false when it needs more text.
  bool read_prose(std::string_view& text);
  bool read_call(std::string_view& text);

  /// Each of these takes its marker from the text, if the outcome is Yes.
  Outcome take_marker(std::string_view& text);
  Outcome take_reasoning_marker(std::string_view& text);
  Outcome take_dropped(const Pattern& marker, std::string_view& text);
  Outcome take_section_marker(const CallSyntax& syntax, std::string_view& text);
  Outcome take_first_call(std::string_view& text);

  Match try_match(const Pattern& pattern, std::string_view text) const;
  void open_call(const CallSyntax& syntax, const Match& head, std::string_view& text);
  void pass_marker(size_t length, std::string_view& text);
  void emit_prose(std::string_view text);
  void emit(ReplyDelta::Kind kind, std::string_view text);

  const ReadingRules* rules_;
  std::string pending_;
  size_t pushed_ = 0;
  bool is_last_ = false;
  std::vector<ReplyDelta> deltas_;
  std::optional<ReplyDelta::Kind> open_part_;

  std::string spaces_;       ///< Held back, since white space next to a marker is dropped.
  bool follows_marker_;      ///< Nothing but white space has come since one.
  bool at_boundary_ = true;  ///< Likewise, or since the start.
  bool is_reasoning_;
  const CallSyntax* section_ = nullptr;  ///< Of the call just read, which others may follow.
  std::optional<CallReader> call_;
  std::optional<size_t> calls_start_;
  size_t reasoning_end_ = 0;
};

}  // namespace myna::reply
