// Safetensors files, and the index that lists a checkpoint's shards.
#pragma once

#include "checkpoint/file_names.h"
#include "checkpoint/model_file.h"

namespace myna {

/// The tensors must cover the file's data exactly.
TensorMap read_safetensors(const std::filesystem::path& path);

/// The file of each tensor. All lie inside the index's folder.
using ShardIndex = std::map<std::string, std::string>;

/// Reads the index of safetensors or PyTorch shards.
ShardIndex read_shard_index(const std::filesystem::path& path);
FileNames shard_files(const ShardIndex& index);

}  // namespace myna
