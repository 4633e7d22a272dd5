// The names of a split GGUF file's parts: PREFIX-00001-of-00003.gguf.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace myna::gguf {

struct PartName {
  std::string prefix;
  int number;  ///< From 1.
  int count;

  /// The name of another part of the same file.
  std::string sibling(int other_number) const;
};

std::optional<PartName> parse_part_name(std::string_view path);

}  // namespace myna::gguf
