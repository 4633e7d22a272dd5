// Opening a GGUF file, with all its parts.
#pragma once

#include "checkpoint/checkpoint.h"

namespace myna::gguf {

/// The tensors are as they are stored: scale tensors are not yet folded into their weights.
Checkpoint open(const std::filesystem::path& path, const CheckpointOptions& options);

}  // namespace myna::gguf
