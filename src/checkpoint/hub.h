// Finding a model by the name that a user gave, in the Hugging Face cache or on the hub.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace myna {

struct DownloadProgress {
  std::string_view file;
  uint64_t done_bytes = 0;
  uint64_t total_bytes = 0;
};

struct HubOptions {
  std::string file;   ///< An exact file of the repository, in place of a quantization tag.
  std::string token;  ///< Empty: HF_TOKEN, then the token file.
  bool offline = false;
  bool update = false;  ///< Asks the hub for a newer revision even if the cache holds the model.
  bool skip_weights = false;  ///< For a checkpoint folder, only the configuration and tokenizer.
  /// May throw, which stops the download and keeps what has arrived.
  std::function<void(const DownloadProgress&)> on_progress;
};

/// A path that exists is returned as it is; `owner/name` or `owner/name:QUANT` is downloaded where
/// the cache lacks it. The result suits `open_checkpoint`.
std::filesystem::path locate_model(std::string_view name, const HubOptions& options = {});

struct CachedModel {
  std::string name;  ///< As `locate_model` takes it.
  std::filesystem::path path;
};

/// The models that the cache holds whole, in the order of their names. Asks the hub nothing.
std::vector<CachedModel> cached_models();

}  // namespace myna
