// From the places of layers and tensors to a device for each node.
#pragma once

#include <vector>

#include "graph/split.h"

namespace myna {

/// Devices are numbered as the parts of the split.
struct Layout {
  static constexpr int with_its_layer = -1;

  /// For each layer, and last for the output. What comes before the layers goes with the first.
  std::vector<int> of_layer;
  std::vector<int> of_weight;  ///< A node that reads a weight goes where that is.
};

/// Of the deepest stack, where there are an encoder and a decoder.
int count_layers(const Program& program);

/// For each weight, the layer whose routed experts it belongs to, or -1. A draft head counts as the
/// output.
std::vector<int> find_expert_layers(const Program& program);

NodeParts place_nodes(const Program& program, const Layout& layout);

}  // namespace myna
