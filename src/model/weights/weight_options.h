// What a user asks to have done to a checkpoint's weights as it loads.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"

namespace myna {

struct AdapterChoice {
  std::filesystem::path path;  ///< A GGUF file or a PEFT folder.
  float scale = 1;
};

struct WeightOptions {
  CheckpointOptions reading;
  std::vector<AdapterChoice> adapters;
  std::string mix;  ///< If not empty, the weights are quantized so, after the adapters are merged.
  std::filesystem::path importance_file;
};

}  // namespace myna
