#include "graph/rewrite.h"

#include <algorithm>
#include <utility>

#include "graph/splice.h"

namespace myna {
namespace {

bool changes_state(const Node& node) {
  return node.as<op::CacheWrite>() || node.as<op::History>() || node.as<op::CausalConvolution>() ||
         node.as<op::SelectiveScan>() || node.as<op::DeltaRule>();
}

ValueId append_node(Graph& graph, Node node) {
  graph.nodes.push_back(std::move(node));
  return static_cast<ValueId>(graph.nodes.size()) - 1;
}

/// Puts the Map `producer` inside the Map `consumer`, unless the result would be too large.
void absorb_map(Graph& graph, Node& consumer, ValueId producer) {
  Expression expression;
  std::vector<ValueId> inputs;
  const auto argument_for = [&](ValueId value) {
    const auto number = std::find(inputs.begin(), inputs.end(), value) - inputs.begin();
    if (number == std::ssize(inputs)) inputs.push_back(value);
    return intern_instruction(
        expression, {Function::Argument, graph.nodes[value].element, {static_cast<int>(number)}});
  };
  const Node& inner = graph.nodes[producer];
  splice_expression(expression, consumer.as<op::Map>()->expression, [&](int number) {
    if (consumer.inputs[number] != producer) return argument_for(consumer.inputs[number]);
    return splice_expression(expression, inner.as<op::Map>()->expression, [&](int inner_number) {
      return argument_for(inner.inputs[inner_number]);
    });
  });
  if (expression.size() > max_expression_length || inputs.size() > max_expression_arguments) {
    return;
  }
  consumer.operation = op::Map{std::move(expression)};
  consumer.inputs = std::move(inputs);
}

}  // namespace

void renumber(std::vector<ValueId>& values, const std::vector<ValueId>& moved) {
  for (ValueId& value : values) {
    if (value != no_value) value = moved[value];
  }
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (input != no_value) ++uses[input];
    }
  }
  for (const ValueId result : graph.results) ++uses[result];
  return uses;
}

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const ValueId result : graph.results) live[result] = true;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    if (changes_state(graph.nodes[i])) live[i] = true;
    if (!live[i]) continue;
    for (const ValueId input : graph.nodes[i].inputs) {
      if (input != no_value) live[input] = true;
    }
  }
  std::vector<ValueId> moved;
  for (Node& node : std::exchange(graph.nodes, {})) {
    renumber(node.inputs, moved);
    moved.push_back(live[moved.size()] ? append_node(graph, std::move(node)) : no_value);
  }
  renumber(graph.results, moved);
}

void hoist_output_selection(Graph& graph) {
  // Whether anything reads a node's rows of tokens that are not outputs.
  std::vector<bool> wholly_needed(graph.nodes.size());
  for (const ValueId result : graph.results) wholly_needed[result] = true;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    if (!is_row_local(node.operation) || node.rows != Rows::Tokens) wholly_needed[i] = true;
    if (!wholly_needed[i] || node.as<op::SelectOutputs>()) continue;
    for (const ValueId input : node.inputs) {
      if (input != no_value) wholly_needed[input] = true;
    }
  }

  std::vector<ValueId> moved;
  std::vector<ValueId> selected(2 * graph.nodes.size(), no_value);
  const auto at_outputs = [&](ValueId value) {
    if (value == no_value || graph.nodes[value].rows != Rows::Tokens) return value;
    if (selected[value] == no_value) {
      const Node& source = graph.nodes[value];
      selected[value] = append_node(graph, {op::SelectOutputs{},
                                            {value},
                                            source.shape,
                                            Rows::Outputs,
                                            source.element,
                                            source.layer});
    }
    return selected[value];
  };
  for (Node& node : std::exchange(graph.nodes, {})) {
    renumber(node.inputs, moved);
    if (node.as<op::SelectOutputs>()) {
      moved.push_back(at_outputs(node.inputs[0]));
      continue;
    }
    if (!wholly_needed[moved.size()]) {
      for (ValueId& input : node.inputs) input = at_outputs(input);
      node.rows = Rows::Outputs;
    }
    moved.push_back(append_node(graph, std::move(node)));
  }
  renumber(graph.results, moved);
}

void fuse_maps(Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  for (Node& node : graph.nodes) {
    if (!node.as<op::Map>()) continue;
    const std::vector<ValueId> inputs = node.inputs;
    for (const ValueId input : inputs) {
      const Node& producer = graph.nodes[input];
      if (!producer.as<op::Map>()) continue;
      // A producer that is broadcast would be computed many times over.
      const bool exclusive = producer.rows == node.rows && producer.width() == node.width() &&
                             uses[input] == std::count(inputs.begin(), inputs.end(), input);
      if (exclusive || producer.inputs.empty()) absorb_map(graph, node, input);
    }
  }
  remove_dead_nodes(graph);
}

}  // namespace myna
