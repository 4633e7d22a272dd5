// The flags that give a command its text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/command_line.h"

namespace myna {

/// Replaces \n, \r, \t, \', \", \\ and \xHH, and leaves any other backslash as it is.
std::string process_escapes(std::string_view text);

/// The text of a file without one final newline, as llama.cpp reads a prompt.
std::string read_prompt_file(const std::string& path);

struct PromptFlags {
  std::optional<std::string> prompt;
  std::optional<std::string> file;
  bool escapes = true;

  /// -p, -f, -e and --no-escape.
  void declare(CommandLine& line);

  std::string unescape(const std::string& text) const {
    return escapes ? process_escapes(text) : text;
  }
  /// That of -f or -p, or nothing if neither was given.
  std::optional<std::string> text() const;
};

}  // namespace myna
