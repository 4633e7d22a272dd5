// One family's way of writing replies, as a file of architectures/replies gives it.
// docs/tool-calls.md describes the files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "text/reply/pattern.h"

namespace myna::reply {

struct ArgumentForm {
  Pattern head;
  Piece::Kind slot = Piece::Kind::Value;
  /// The white space next to the slot, which is no part of a bare string.
  std::string before, after;
  Pattern tail;  ///< Its first literal ends a bare string.
};

struct CallForm {
  Pattern head, tail;  ///< On either side of the arguments.
  Pattern first_head;  ///< With what opens the calls.
  Pattern later_head;  ///< With what separates them.
};

/// One way to write a run of calls.
struct CallSyntax {
  Pattern open, separator, close;
  std::vector<CallForm> forms;
  bool is_parallel = true;
  /// If there are none, a call's arguments are one object.
  std::vector<ArgumentForm> arguments;
  Pattern argument_separator;
  std::string quote;  ///< If not empty, strings stand between two of these and have no escapes.
  bool sorts_keys = false;
  bool has_python_literals = false;
};

struct Format {
  std::string name;
  std::vector<std::string> template_has;

  Pattern reasoning_open, reasoning_close;  ///< Both empty, or neither.
  Pattern after_reasoning;
  Pattern text_open, text_close;
  bool text_precedes_calls = false;  ///< Even when it is empty.
  /// Markers that are dropped from the text, the three patterns above among them.
  std::vector<Pattern> ignored;
  std::vector<CallSyntax> calls;
};

/// Tells calls from text by itself, as "<tool_call>" does and "{" does not.
inline bool has_marker(const CallForm& form) { return first_literal(form.first_head).size() > 2; }

/// Every literal of every pattern.
std::vector<std::string_view> literals_of(const Format& format);

Format parse_format(std::string_view text, const std::filesystem::path& path);
/// In the order of their names. A folder that does not exist has none.
std::vector<Format> read_formats(const std::filesystem::path& folder);
const std::vector<Format>& built_in_formats();
/// For the templates that have no known format.
const Format& fallback_format();

}  // namespace myna::reply
