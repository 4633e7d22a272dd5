#include "backends/experts/expert_layers.h"

#include <algorithm>

namespace myna {
namespace {

/// Staging speeds up prompts only, so it may not take much from the cache.
constexpr double most_staging_share = 0.25;

ExpertLayer weights_of_experts(const Graph& graph, const Node& node) {
  ExpertLayer layer;
  for (int input = op::Experts::Gate; input <= op::Experts::DownBias; ++input) {
    if (node.inputs[input] == no_value) continue;
    if (const auto* weight = graph.nodes[node.inputs[input]].as<op::Weight>()) {
      layer.inputs.push_back(input);
      layer.weights.push_back(weight->index);
    }
  }
  return layer;
}

bool are_of_one_kind(const Program& program, const ExpertLayer& a, const ExpertLayer& b) {
  const auto are_alike = [&](int first, int second) {
    const Tensor &x = program.weights[first].tensor, &y = program.weights[second].tensor;
    return x.type == y.type && x.shape == y.shape;
  };
  return a.inputs == b.inputs &&
         std::equal(a.weights.begin(), a.weights.end(), b.weights.begin(), are_alike);
}

}  // namespace

int layer_of(const std::vector<ExpertLayer>& layers, const Graph& graph, const Node& node) {
  const ExpertLayer own = weights_of_experts(graph, node);
  const auto found = std::find_if(layers.begin(), layers.end(), [&](const ExpertLayer& layer) {
    return layer.inputs == own.inputs && layer.weights == own.weights;
  });
  return static_cast<int>(found - layers.begin());
}

std::vector<ExpertLayer> list_expert_layers(const Program& program, const Device& gpu) {
  std::vector<ExpertLayer> layers;
  for (const Graph& graph : program.entries) {
    for (const Node& node : graph.nodes) {
      if (!node.as<op::Experts>() || node.rows == Rows::None ||
          layer_of(layers, graph, node) < std::ssize(layers)) {
        continue;
      }
      ExpertLayer& layer = layers.emplace_back(weights_of_experts(graph, node));
      layer.experts = static_cast<int>(graph.nodes[node.inputs[op::Experts::Up]].shape[0]);
      while (!are_of_one_kind(program, layers[layer.kind], layer)) ++layer.kind;
      for (const int weight : layer.weights) {
        const Tensor& tensor = program.weights[weight].tensor;
        const size_t bytes = tensor.shape.size() > 2 ? gpu.matrix_bytes(tensor)
                                                     : element_count(tensor.shape) * sizeof(float);
        layer.packed_bytes += bytes / layer.experts;
      }
    }
  }
  return layers;
}

void share_out_slots(std::vector<ExpertLayer>& layers, size_t bytes) {
  const auto bytes_of = [](const ExpertLayer& layer, int slots) {
    return static_cast<double>(layer.packed_bytes) * slots;
  };
  double all = 0, one_of_each_kind = 0;
  for (int i = 0; i < std::ssize(layers); ++i) {
    all += bytes_of(layers[i], layers[i].experts);
    if (layers[i].kind == i) one_of_each_kind += bytes_of(layers[i], layers[i].experts);
  }
  auto room = static_cast<double>(bytes);
  const double staged_share =
      std::min(std::max(1 - room / all, 0.), room * most_staging_share / one_of_each_kind);
  for (int i = 0; i < std::ssize(layers); ++i) {
    layers[i].staged = static_cast<int>(layers[i].experts * staged_share);
    if (layers[i].kind == i) room -= bytes_of(layers[i], layers[i].staged);
  }
  // What rounding leaves over goes to the later layers.
  for (ExpertLayer& layer : layers) {
    const double slots = std::min(room / all, 1.) * layer.experts;
    layer.cached = std::max(static_cast<int>(slots), 1);
    room -= bytes_of(layer, layer.cached);
    all -= bytes_of(layer, layer.experts);
  }
}

}  // namespace myna
