#include "checkpoint/gguf/parts.h"

#include <fmt/core.h>

#include <charconv>

namespace myna::gguf {

std::string PartName::sibling(int other_number) const {
  return fmt::format("{}-{:05}-of-{:05}.gguf", prefix, other_number, count);
}

std::optional<PartName> parse_part_name(std::string_view path) {
  constexpr std::string_view pattern = "-00001-of-00003.gguf";
  if (path.size() < pattern.size()) return std::nullopt;
  PartName name{std::string(path.substr(0, path.size() - pattern.size())), 0, 0};
  const char* suffix = path.data() + name.prefix.size();
  std::from_chars(suffix + 1, suffix + 6, name.number);
  std::from_chars(suffix + 10, suffix + 15, name.count);
  if (name.number < 1 || name.number > name.count || name.sibling(name.number) != path) {
    return std::nullopt;
  }
  return name;
}

}  // namespace myna::gguf
