// Quantized Hugging Face checkpoints keep a matrix in several tensors: codes, scales, zero points.
#pragma once

#include "checkpoint/model_file.h"

namespace myna {

/// Replaces each such set by one tensor, X.weight, in the GGUF type that holds its values. The
/// tensors tell the scheme; the folder's config.json is read only for what they leave open.
void unpack_weights(TensorMap& tensors, const std::filesystem::path& folder);

}  // namespace myna
