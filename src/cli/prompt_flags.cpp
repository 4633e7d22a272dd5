#include "cli/prompt_flags.h"

#include <charconv>

#include "base/error.h"
#include "base/text_file.h"

namespace myna {

std::string process_escapes(std::string_view text) {
  constexpr std::string_view letters = "nrt'\"\\", meanings = "\n\r\t'\"\\";
  std::string result;
  while (!text.empty()) {
    const bool escaped = text.size() >= 2 && text[0] == '\\';
    unsigned char byte = 0;
    if (escaped && letters.find(text[1]) != std::string_view::npos) {
      result += meanings[letters.find(text[1])];
      text.remove_prefix(2);
    } else if (escaped && text[1] == 'x' && text.size() >= 4 &&
               std::from_chars(text.data() + 2, text.data() + 4, byte, 16).ptr == text.data() + 4) {
      result += static_cast<char>(byte);
      text.remove_prefix(4);
    } else {
      result += text[0];
      text.remove_prefix(1);
    }
  }
  return result;
}

std::string read_prompt_file(const std::string& path) {
  std::string text = read_text_file(path);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

void PromptFlags::declare(CommandLine& line) {
  line.heading("Text");
  line.option("-p, --prompt TEXT", prompt, "The text itself");
  line.option("-f, --file FILE", file, "A file that holds it");
  line.flag("-e, --escape", escapes, "Read \\n, \\t, \\xHH and the like as escapes (default)");
  line.flag("--no-escape", escapes, "Keep backslashes as they are", false);
}

std::optional<std::string> PromptFlags::text() const {
  require(!prompt || !file, "give -p or -f, not both");
  if (file) return unescape(read_prompt_file(*file));
  if (prompt) return unescape(*prompt);
  return std::nullopt;
}

}  // namespace myna
