#include "base/text_file.h"

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"

namespace myna {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

void refuse_utf16(std::string_view text, const std::filesystem::path& path) {
  require(!is_utf16(text), "{} is in UTF-16: save it as UTF-8", path.string());
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, size_t max_bytes) {
  std::string text = read_file(path, max_bytes);
  refuse_utf16(text, path);
  size_t kept = 0;
  for (size_t i = text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0; i < text.size();
       ++i) {
    if (text[i] != '\r' || text[i + 1] != '\n') text[kept++] = text[i];
  }
  text.resize(kept);
  return text;
}

std::string read_constraint_file(const std::filesystem::path& path) {
  std::string text = read_text_file(path);
  if (text.empty()) log(LogLevel::Warning, "{} is empty, so it constrains nothing", path.string());
  return text;
}

std::string read_exact_text_file(const std::filesystem::path& path) {
  std::string text = read_file(path);
  refuse_utf16(text, path);
  if (text.starts_with(byte_order_mark))
    log(LogLevel::Warning, "{} starts with a byte-order mark, which counts as text", path.string());
  if (text.find("\r\n") != std::string::npos)
    log(LogLevel::Warning, "{} has CRLF line ends, whose CR counts as text", path.string());
  return text;
}

bool is_utf16(std::string_view start) {
  return start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF");
}

void trim_line_marks(std::string& line) {
  if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
  if (line.ends_with('\r')) line.pop_back();
}

}  // namespace myna
