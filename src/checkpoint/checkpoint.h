// A model's files as they are stored, checked and mapped but not yet given a meaning.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "checkpoint/metadata.h"
#include "formats/tensor.h"

namespace myna {

struct Checkpoint {
  enum class Kind { Gguf, HuggingFace };

  Kind kind = Kind::Gguf;
  /// The first GGUF file, or the folder that holds config.json.
  std::filesystem::path path;
  /// Empty for a Hugging Face folder.
  Metadata metadata;
  /// Under their stored names. Each keeps its file mapped.
  std::map<std::string, Tensor, std::less<>> tensors;
};

struct CheckpointOptions {
  /// F8_E4M3 or MXFP8: what GGUF type id 43 means where the file itself does not tell.
  std::optional<TensorType> type_43;
};

/// Opens a GGUF file (any part of a split one) or a folder of safetensors or PyTorch files.
/// `tensors` is empty for a file or folder that holds only a vocabulary.
Checkpoint open_checkpoint(const std::filesystem::path& path,
                           const CheckpointOptions& options = {});

}  // namespace myna
