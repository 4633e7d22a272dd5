#include "base/terminal.h"

#include <poll.h>
#include <unistd.h>

namespace myna {

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) == 1; }

bool has_typed_ahead() {
  pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  return is_terminal(stdin) && ::poll(&input, 1, 0) == 1 && input.revents == POLLIN;
}

std::string printable(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // U+0080 to U+009F are controls too.
    if (byte == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80) {
      ++i;
    } else if (byte == '\n' || byte == '\t' || (byte >= 0x20 && byte != 0x7f)) {
      result += text[i];
    }
  }
  return result;
}

std::string printable_on(std::FILE* stream, std::string_view text) {
  return is_terminal(stream) ? printable(text) : std::string(text);
}

}  // namespace myna
