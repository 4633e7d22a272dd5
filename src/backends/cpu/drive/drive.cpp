#include "backends/cpu/drive/drive.h"

#include <algorithm>
#include <set>

#include "backends/cpu/weights.h"
#include "backends/experts/drive_share.h"

namespace myna::cpu {
namespace {

/// A token reads kilobytes of the tables and megabytes of the experts.
constexpr size_t cache_parts_for_one_of_tables = 128;

std::vector<int> stack_weights(const Graph& graph, const Node& node) {
  std::vector<int> weights;
  for (const int input : {op::Experts::Gate, op::Experts::Up, op::Experts::Down}) {
    if (node.inputs[input] != no_value)
      weights.push_back(graph.nodes[node.inputs[input]].as<op::Weight>()->index);
  }
  return weights;
}

}  // namespace

Drive::Drive(const Program& program, std::map<int, Matrix>& matrices, size_t bytes) {
  std::vector<ExpertCache::Stacks> stacks;
  std::set<int> tables;
  for (const Graph& graph : program.entries) {
    for (const Node& node : graph.nodes) {
      if (node.as<op::Lookup>()) tables.insert(graph.nodes[node.inputs[0]].as<op::Weight>()->index);
      if (!node.as<op::Experts>()) continue;
      const auto [layer, is_new] = layers_.emplace(stack_weights(graph, node), stacks.size());
      if (!is_new) continue;
      stacks.emplace_back();
      for (const int weight : layer->first) stacks.back().push_back(&matrices.at(weight));
    }
  }
  bytes -= std::min(bytes, drive_buffer_bytes);
  const size_t expert_bytes = drive_share(program).expert_bytes;
  // Packed experts may be twice their size in the file. What they cannot use, the tables get.
  const size_t for_experts =
      std::min(bytes - bytes / cache_parts_for_one_of_tables, 2 * expert_bytes);
  for (const int weight : tables) {
    tables_.try_emplace(weight, program.weights[weight].tensor, queue_,
                        (bytes - for_experts) / tables.size());
  }
  experts_.emplace(stacks, queue_, for_experts);
}

int Drive::layer(const Graph& graph, const Node& node) const {
  return layers_.at(stack_weights(graph, node));
}

}  // namespace myna::cpu
