// Opening a GGUF file, with all its parts.
#pragma once

#include "checkpoint/checkpoint.h"

namespace myna::gguf {

Checkpoint open(const std::filesystem::path& path, const CheckpointOptions& options);

}  // namespace myna::gguf
