// A folder's tokenizer as the keys of a GGUF file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "checkpoint/metadata.h"

namespace myna {

struct TokenizerMetadata {
  /// The tokenizer.ggml keys, and myna.tokenizer.rules, with which myna tokenizes exactly as it
  /// does from the folder. Other engines ignore that one.
  Metadata metadata;
  /// Where other engines will refuse the file or tokenize differently.
  std::vector<std::string> warnings;
};

/// `vocabulary_size` is the number of rows of the model's embedding: the list of tokens is padded
/// or cut to it, unless it is 0. A folder without a tokenizer gives the model "none".
TokenizerMetadata tokenizer_metadata(const std::filesystem::path& folder, int64_t vocabulary_size);

}  // namespace myna
