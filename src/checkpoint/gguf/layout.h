// Checking a GGUF header against the size of the file's data, which also settles each tensor's
// type.
#pragma once

#include "checkpoint/checkpoint.h"
#include "checkpoint/gguf/header.h"

namespace myna::gguf {

/// The type of each tensor of the header. All are aligned, apart, and within `data_bytes`.
std::vector<TensorType> check_layout(const Header& header, uint64_t data_bytes,
                                     const CheckpointOptions& options);

}  // namespace myna::gguf
