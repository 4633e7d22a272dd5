// Reads a call from the end of its head on, and gives its arguments as growing JSON.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "text/reply/format.h"
#include "text/reply/literal_reader.h"

namespace myna::reply {

class CallReader {
 public:
  /// Both must outlive it.
  CallReader(const CallSyntax& syntax, const Tool& tool);

  /// Takes what it can from the start of `text`. With `is_last`, no more text follows.
  Progress read(std::string_view& text, bool is_last, std::string& json);

 private:
  enum class State { Object, NextArgument, Literal, BareStart, Bare, ArgumentTail, CallTail };
  /// Absent: the state has changed, and reading goes on.
  using Step = std::optional<Progress>;

  Step read_literal(std::string_view& text, bool is_last, std::string& json);
  Step read_next_argument(std::string_view& text, std::string& json);
  Step read_bare_start(std::string_view& text);
  Step read_bare(std::string_view& text, bool is_last, std::string& json);
  Step read_argument_tail(std::string_view& text);
  Progress read_call_tail(std::string_view& text) const;
  /// A tail that is only partly there counts, since models leave off the outer markers.
  Match match_call_tail(std::string_view text) const;
  void add_bare_text(std::string_view text, bool is_surely_string, std::string& json);
  void end_bare_text(std::string& json);

  const CallSyntax* syntax_;
  const Tool* tool_;
  State state_;
  LiteralReader literal_;
  bool has_arguments_ = false;

  // Of the argument under way.
  const ArgumentForm* form_ = nullptr;
  Types types_ = types::any;
  std::span<const std::string_view> listed_strings_;
  std::optional<std::string> untyped_;  ///< Bare text that may yet be something else than a string.
};

}  // namespace myna::reply
