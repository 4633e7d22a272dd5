// Files written by torch.save, in the zip form or the older plain one. Nothing in them is run.
#pragma once

#include "checkpoint/model_file.h"

namespace myna::torch {

/// The tensors of the file's state dictionary, which may lie under a key such as "model".
TensorMap read_tensors(const std::filesystem::path& path);

}  // namespace myna::torch
