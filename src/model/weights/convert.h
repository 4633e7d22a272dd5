// Everything that a GGUF file of a model holds, from any checkpoint.
#pragma once

#include "model/model.h"
#include "model/weights/quantize.h"

namespace myna {

struct ConvertOptions {
  ModelOptions model;  ///< Its overrides and adapters go into the file.
  QuantizeOptions quantize;
  std::vector<int> pruned_layers;
};

/// The tensors are computed as they are read. A GGUF file needs no known architecture, and keeps
/// every key and tensor. Warns of what other engines will not read.
Checkpoint convert(const std::filesystem::path& path, const ConvertOptions& options);

}  // namespace myna
