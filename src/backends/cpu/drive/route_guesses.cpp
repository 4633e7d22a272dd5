#include "backends/cpu/drive/route_guesses.h"

#include <map>

#include "graph/rewrite.h"

namespace myna::cpu {
namespace {

/// What the experts' input was made from: the input of its norm, which a projection may follow.
ValueId stream_of(const Graph& graph, ValueId experts) {
  constexpr int most_steps_to_norm = 4;
  const ValueId x = graph.nodes[experts].inputs[op::Experts::X];
  ValueId value = x;
  for (int step = 0; step < most_steps_to_norm && !graph.nodes[value].inputs.empty(); ++step) {
    const Node& node = graph.nodes[value];
    if (node.as<op::Norm>()) return node.inputs[op::Norm::X];
    value = node.inputs[0];
  }
  return x;
}

/// Appends to `built` the nodes that compute a later value of `graph` early.
class EarlyCopier {
 public:
  /// `moved` says where the nodes so far went. `stand_in` is used in place of `stream`.
  EarlyCopier(const Graph& graph, Graph& built, const std::vector<ValueId>& moved, ValueId stream,
              ValueId stand_in)
      : graph_(graph), built_(built), moved_(moved), copies_{{stream, moved[stand_in]}} {}

  /// Gives `no_value` if that cannot be done.
  ValueId copy(ValueId value) {
    if (value < std::ssize(moved_)) return moved_[value];
    if (const auto found = copies_.find(value); found != copies_.end()) return found->second;
    Node node = graph_.nodes[value];
    if (!node.inputs.empty() && (!is_row_local(node.operation) || node.as<op::Experts>()))
      return no_value;
    for (ValueId& input : node.inputs) {
      if (input == no_value) continue;
      input = copy(input);
      if (input == no_value) return no_value;
    }
    built_.nodes.push_back(std::move(node));
    return copies_[value] = static_cast<ValueId>(built_.nodes.size()) - 1;
  }

 private:
  const Graph& graph_;
  Graph& built_;
  const std::vector<ValueId>& moved_;
  std::map<ValueId, ValueId> copies_;
};

ValueId add_guess(const Graph& graph, ValueId experts, Graph& built,
                  const std::vector<ValueId>& moved) {
  const ValueId next = next_experts(graph, experts);
  if (next == no_value) return no_value;
  const ValueId own = stream_of(graph, experts), later = stream_of(graph, next);
  const ValueId choices = graph.nodes[next].inputs[op::Experts::Choices];
  const Node &a = graph.nodes[own], &b = graph.nodes[later];
  if (a.shape != b.shape || a.rows != b.rows || a.element != b.element ||
      graph.nodes[choices].rows != graph.nodes[experts].rows) {
    return no_value;
  }
  return EarlyCopier(graph, built, moved, later, own).copy(choices);
}

}  // namespace

ValueId next_experts(const Graph& graph, ValueId value) {
  while (++value < std::ssize(graph.nodes)) {
    const Node& node = graph.nodes[value];
    if (node.as<op::Experts>() && node.rows != Rows::None) return value;
  }
  return no_value;
}

void add_route_guesses(Graph& graph) {
  Graph built{graph.name, {}, graph.results};
  std::vector<ValueId> moved;
  for (ValueId value = 0; value < std::ssize(graph.nodes); ++value) {
    Node node = graph.nodes[value];
    renumber(node.inputs, moved);
    if (node.as<op::Experts>() && node.rows != Rows::None)
      node.inputs.push_back(add_guess(graph, value, built, moved));
    moved.push_back(static_cast<ValueId>(built.nodes.size()));
    built.nodes.push_back(std::move(node));
  }
  renumber(built.results, moved);
  remove_dead_nodes(built);
  graph = std::move(built);
}

}  // namespace myna::cpu
