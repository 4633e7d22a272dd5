// Files built into the program by `myna_embed` of cmake/embed.cmake.
#pragma once

#include <span>
#include <string_view>

namespace myna {

struct EmbeddedFile {
  std::string_view name;  ///< Relative to the embedded folder, such as "lib/blocks.lua".
  std::string_view content;
};

/// Sorted by name.
using EmbeddedFiles = std::span<const EmbeddedFile>;

}  // namespace myna
