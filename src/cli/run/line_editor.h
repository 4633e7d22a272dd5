// Reads a person's messages, with line editing and a history.
#pragma once

#include <optional>
#include <string>

namespace myna {

class LineEditor {
 public:
  /// A line that ends with a backslash goes on in the next, as do lines that are pasted together.
  /// Nothing at the end of the input.
  std::optional<std::string> read_message();

 private:
  std::optional<std::string> read_line(const char* prompt);

  bool has_ended_ = false;
};

}  // namespace myna
