// The models that a server offers, before any is loaded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace myna::server {

struct ModelSource {
  std::vector<std::string> names;  ///< The first is the one shown.
  std::string location;            ///< A path or a hub name.
  size_t bytes = 0;                ///< Of its weight files, where they are known.
};

/// The GGUF files in a folder, and its subfolders that hold a checkpoint or GGUF files. Each is
/// named after its entry, without ".gguf" or a part's number.
std::vector<ModelSource> find_models(const std::filesystem::path& folder);

/// In seconds since 1970; 0 for a hub name.
int64_t modified_time(const ModelSource& source);

}  // namespace myna::server
