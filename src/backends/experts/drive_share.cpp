#include "backends/experts/drive_share.h"

#include <algorithm>

namespace myna {
namespace {

WeightReading reading_of(const Node& user, int input) {
  if (user.rows == Rows::None) return WeightReading::Whole;
  if (user.as<op::Lookup>() && input == 0) return WeightReading::ByRow;
  const bool is_stack = input >= op::Experts::Gate && input <= op::Experts::Down;
  return user.as<op::Experts>() && is_stack ? WeightReading::ByExpert : WeightReading::Whole;
}

/// Of the matrices that one row reads in an Experts node.
size_t chosen_bytes(const Program& program, const Graph& graph, const Node& node) {
  size_t bytes = 0;
  for (const int input : {op::Experts::Gate, op::Experts::Up, op::Experts::Down}) {
    if (node.inputs[input] == no_value) continue;
    const int weight = graph.nodes[node.inputs[input]].as<op::Weight>()->index;
    const Tensor& stack = program.weights[weight].tensor;
    bytes += stack.bytes() / stack.shape[0];
  }
  return bytes * graph.nodes[node.inputs[op::Experts::Choices]].width();
}

}  // namespace

std::vector<WeightReading> weight_readings(const Program& program) {
  std::vector<WeightReading> readings(program.weights.size());
  for (const Graph& graph : program.entries) {
    for (const Node& node : graph.nodes) {
      for (int i = 0; i < std::ssize(node.inputs); ++i) {
        if (node.inputs[i] == no_value) continue;
        if (const auto* weight = graph.nodes[node.inputs[i]].as<op::Weight>())
          readings[weight->index] = std::max(readings[weight->index], reading_of(node, i));
      }
    }
  }
  return readings;
}

DriveShare drive_share(const Program& program) {
  size_t layer_bytes = 0;
  for (const Graph& graph : program.entries) {
    for (const Node& node : graph.nodes) {
      if (node.as<op::Experts>())
        layer_bytes = std::max(layer_bytes, chosen_bytes(program, graph, node));
    }
  }
  // One layer's experts are computed while the next one's arrive.
  DriveShare share{.least_cache_bytes = drive_buffer_bytes + 2 * layer_bytes};
  const std::vector<WeightReading> readings = weight_readings(program);
  for (size_t i = 0; i < readings.size(); ++i) {
    const size_t bytes = program.weights[i].tensor.bytes();
    if (readings[i] == WeightReading::ByRow) share.table_bytes += bytes;
    if (readings[i] == WeightReading::ByExpert) share.expert_bytes += bytes;
  }
  return share;
}

}  // namespace myna
