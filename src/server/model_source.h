// The models that a server offers, before any is loaded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace myna::server {

struct ModelSource {
  std::vector<std::string> names;  ///< The first is the one shown.
  std::string location;            ///< A path or a hub name.
  size_t bytes = 0;                ///< Of its weight files, where they are known.
  bool loads_at_start = false;

  bool answers_to(std::string_view name) const;
};

/// Without what Ollama's clients add: "hf.co/" in front, and the tag ":latest".
std::string_view plain_model_name(std::string_view name);

/// The GGUF files in a folder, and its subfolders that hold a checkpoint or GGUF files. Each is
/// named after its entry, without ".gguf" or a part's number.
std::vector<ModelSource> find_models(const std::filesystem::path& folder);

/// Those of a checkpoint folder, or a file with its other parts.
std::vector<std::filesystem::path> weight_files(const std::filesystem::path& model);
size_t weight_file_bytes(const std::filesystem::path& model);

/// In seconds since 1970; 0 for a hub name.
int64_t modified_time(const ModelSource& source);

}  // namespace myna::server
