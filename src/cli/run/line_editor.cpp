#include "cli/run/line_editor.h"

#include <editline/readline.h>

#include <clocale>
#include <cstdlib>
#include <iostream>
#include <memory>

#include "base/terminal.h"
#include "base/text_file.h"

namespace myna {
namespace {

std::optional<std::string> edit_line(const char* prompt) {
  // In the C locale, libedit drops every character beyond ASCII.
  if (MB_CUR_MAX == 1) std::setlocale(LC_CTYPE, "");
  if (MB_CUR_MAX == 1) std::setlocale(LC_CTYPE, "C.UTF-8");
  rl_inhibit_completion = 1;
  rl_outstream = is_terminal(stdout) ? stdout : stderr;
  const std::unique_ptr<char, decltype(&std::free)> line(readline(prompt), std::free);
  if (!line) return std::nullopt;
  if (*line != '\0') add_history(line.get());
  return line.get();
}

}  // namespace

std::optional<std::string> LineEditor::read_line(const char* prompt) {
  if (has_ended_) return std::nullopt;
  std::optional<std::string> line;
  if (is_terminal(stdin)) {
    line = edit_line(prompt);
  } else if (std::string text; std::getline(std::cin, text)) {
    trim_line_marks(text);
    line = std::move(text);
  }
  has_ended_ = !line;
  return line;
}

std::optional<std::string> LineEditor::read_message() {
  // Lines that were typed during a reply also arrive together, but each is a message.
  const bool may_be_pasted = !has_typed_ahead();
  std::optional<std::string> message = read_line("> ");
  while (message) {
    if (message->ends_with('\\')) {
      message->pop_back();
    } else if (!may_be_pasted || !has_typed_ahead()) {
      break;
    }
    const std::optional<std::string> line = read_line("  ");
    if (!line) break;
    *message += "\n" + *line;
  }
  return message;
}

}  // namespace myna
