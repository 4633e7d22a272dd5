// Safetensors files, and the index that lists a checkpoint's shards.
#pragma once

#include "checkpoint/model_file.h"

namespace myna {

/// The tensors must cover the file's data exactly.
TensorMap read_safetensors(const std::filesystem::path& path);

/// The file of each tensor, from a safetensors or PyTorch index. All lie inside the index's folder.
std::map<std::string, std::string> read_shard_index(const std::filesystem::path& path);

}  // namespace myna
