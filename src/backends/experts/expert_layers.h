// A program's layers of routed experts, and how a GPU's memory is shared out among them.
#pragma once

#include <vector>

#include "backends/device.h"

namespace myna {

/// The weights of one or more Experts nodes.
struct ExpertLayer {
  std::vector<int> inputs;   ///< Those of `op::Experts::Inputs` that are weights.
  std::vector<int> weights;  ///< For each of them.
  int experts = 0;
  int kind = 0;             ///< The first layer whose experts have the same types and shapes.
  size_t packed_bytes = 0;  ///< Of one expert on the GPU.
  int cached = 0;           ///< Slots of its own on the GPU.
  int staged = 0;           ///< Slots that it shares with its kind, for long steps.
};

/// The biases must be weights, as they are once constants are folded, or else are left out.
std::vector<ExpertLayer> list_expert_layers(const Program& program, const Device& gpu);
/// The index of an Experts node's layer.
int layer_of(const std::vector<ExpertLayer>& layers, const Graph& graph, const Node& node);

/// Sets the slots, which take about `bytes`. Every layer gets at least one.
void share_out_slots(std::vector<ExpertLayer>& layers, size_t bytes);

}  // namespace myna
