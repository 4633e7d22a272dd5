#include "engine/placement/layout.h"

#include <algorithm>

namespace myna {
namespace {

/// A node outside the layers counts as the one before it, or as the output if no layer follows.
std::vector<int> layers_of_nodes(const Graph& graph, int output) {
  std::vector<int> layers;
  size_t end = 0;
  for (const Node& node : graph.nodes) {
    layers.push_back(node.layer >= 0 ? node.layer : layers.empty() ? 0 : layers.back());
    if (node.layer >= 0) end = layers.size();
  }
  std::fill(layers.begin() + static_cast<ptrdiff_t>(end), layers.end(), output);
  return layers;
}

std::vector<int> place_graph(const Graph& graph, const Layout& layout) {
  constexpr int unpinned = Layout::with_its_layer;
  const std::vector<int> layers =
      layers_of_nodes(graph, static_cast<int>(layout.of_layer.size()) - 1);
  const std::vector<bool> is_repeatable = find_repeatable_nodes(graph);
  std::vector<int> pins, parts;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const auto* weight = node.as<op::Weight>();
    int pin = weight != nullptr ? layout.of_weight[weight->index] : unpinned;
    // Work without weights of its own, such as an activation, stays where all its inputs are.
    bool follows = is_row_local(node.operation);
    int followed = unpinned;
    for (const ValueId input : node.inputs) {
      if (input == no_value) continue;
      if (is_repeatable[input]) {
        if (pin == unpinned) pin = pins[input];
        follows &= graph.nodes[input].width() == 1;
      } else {
        follows &= pins[input] != unpinned && (followed == unpinned || followed == pins[input]);
        followed = pins[input];
      }
    }
    pins.push_back(pin == unpinned && follows ? followed : pin);
    parts.push_back(pins.back() == unpinned ? layout.of_layer[layers[i]] : pins.back());
  }
  return parts;
}

}  // namespace

int count_layers(const Program& program) {
  int count = 0;
  for (const Graph& graph : program.entries) {
    for (const Node& node : graph.nodes) count = std::max(count, node.layer + 1);
  }
  return count;
}

std::vector<int> find_expert_layers(const Program& program) {
  std::vector<int> found(program.weights.size(), -1);
  const int output = count_layers(program);
  for (const Graph& graph : program.entries) {
    const std::vector<int> layers = layers_of_nodes(graph, output);
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = graph.nodes[i];
      if (!node.as<op::Experts>()) continue;
      for (const int stack : {op::Experts::Gate, op::Experts::Up, op::Experts::Down}) {
        if (node.inputs[stack] != no_value)
          found[graph.nodes[node.inputs[stack]].as<op::Weight>()->index] = layers[i];
      }
    }
  }
  return found;
}

NodeParts place_nodes(const Program& program, const Layout& layout) {
  NodeParts parts;
  for (const Graph& graph : program.entries) parts.push_back(place_graph(graph, layout));
  return parts;
}

}  // namespace myna
