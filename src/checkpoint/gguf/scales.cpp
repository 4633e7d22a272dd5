#include "checkpoint/gguf/scales.h"

#include "formats/computed.h"

namespace myna::gguf {

void fold_scales(TensorMap& tensors) {
  constexpr std::string_view suffix = "weight";
  for (auto& [name, weight] : tensors) {
    if (!name.ends_with(".weight") || weight.shape.size() < 2) continue;
    const std::string stem = name.substr(0, name.size() - suffix.size());
    // Activations stay in a higher precision than this scale is meant for.
    tensors.erase(stem + "input_scale");
    const auto scale = tensors.find(stem + "scale");
    if (scale == tensors.end()) continue;
    const bool needs_scale = weight.type == TensorType::NVFP4 || weight.type == TensorType::F8_E4M3;
    if (!needs_scale && element_count(scale->second.shape) != 1) continue;
    weight = with_context(scale->first, [&, &source = weight] {
      return scaled(source, tensor_floats(scale->second));
    });
    tensors.erase(scale);
  }
}

}  // namespace myna::gguf
