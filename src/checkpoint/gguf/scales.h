// NVFP4 and F8_E4M3 have too little range by themselves, so a file may hold a factor X.scale
// beside X.weight: one number, or one for each expert.
#pragma once

#include "checkpoint/model_file.h"

namespace myna::gguf {

/// Multiplies each weight by its scale tensor, and removes those. Other tensors named X.scale are
/// left for the architecture file.
void fold_scales(TensorMap& tensors);

}  // namespace myna::gguf
