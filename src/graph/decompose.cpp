// The definitions of the composite operations.
#include <utility>

#include "graph/builder.h"
#include "graph/rewrite.h"

namespace myna {
namespace {

ValueId mean_of(GraphBuilder& graph, ValueId x) {
  const auto length = static_cast<float>(graph.node(x).shape.back());
  return graph.apply(Function::Divide,
                     {graph.reduce(op::Reduce::Kind::Sum, x), graph.real(length)});
}

ValueId expand_norm(GraphBuilder& graph, const op::Norm& norm, std::span<const ValueId> inputs) {
  ValueId x = inputs[op::Norm::X];
  if (norm.centered) x = graph.apply(Function::Subtract, {x, mean_of(graph, x)});
  const ValueId variance = mean_of(graph, graph.apply(Function::Multiply, {x, x}));
  const ValueId padded = graph.apply(Function::Add, {variance, graph.real(norm.epsilon)});
  x = graph.apply(Function::Divide, {x, graph.apply(Function::Sqrt, {padded})});
  if (const ValueId scale = inputs[op::Norm::Scale]; scale != no_value) {
    x = graph.apply(Function::Multiply, {x, scale});
  }
  const ValueId shift = inputs[op::Norm::Shift];
  return shift == no_value ? x : graph.apply(Function::Add, {x, shift});
}

ValueId expand_softmax(GraphBuilder& graph, ValueId x) {
  const ValueId shifted =
      graph.apply(Function::Subtract, {x, graph.reduce(op::Reduce::Kind::Max, x)});
  const ValueId powers = graph.apply(Function::Exp, {shifted});
  return graph.apply(Function::Divide, {powers, graph.reduce(op::Reduce::Kind::Sum, powers)});
}

ValueId expand_rope(GraphBuilder& graph, const op::Rope& rope, std::span<const ValueId> inputs) {
  const ValueId cos = inputs[op::Rope::Cos];
  const ValueId sin = inputs[op::Rope::Sin];
  const Shape shape = graph.node(inputs[op::Rope::X]).shape;
  const ValueId x = graph.reshape(inputs[op::Rope::X], {-1, shape.back()});
  const int64_t pairs = graph.node(cos).width();
  const bool adjacent = rope.pairs == op::Rope::Pairs::Adjacent;
  const int step = adjacent ? 2 : 1;
  const ValueId a = graph.slice(x, -1, rope.offset, pairs, step);
  const ValueId b = graph.slice(x, -1, rope.offset + (adjacent ? 1 : pairs), pairs, step);

  const auto turn = [&](Function join, ValueId along, ValueId across) {
    const ValueId turned = graph.apply(join, {graph.apply(Function::Multiply, {along, cos}),
                                              graph.apply(Function::Multiply, {across, sin})});
    return adjacent ? graph.reshape(turned, {-1, pairs, 1}) : turned;
  };
  const ValueId joined =
      graph.concat({turn(Function::Subtract, a, b), turn(Function::Add, b, a)}, -1);

  std::vector<ValueId> parts;
  if (rope.offset > 0) parts.push_back(graph.slice(x, -1, 0, rope.offset));
  parts.push_back(graph.reshape(joined, {-1, 2 * pairs}));
  const int64_t end = rope.offset + 2 * pairs;
  if (end < shape.back()) parts.push_back(graph.slice(x, -1, end, shape.back() - end));
  return graph.reshape(graph.concat(std::move(parts), -1), shape);
}

/// Gives `no_value` for a node that is no composite.
ValueId expand_composite(GraphBuilder& graph, const Node& node) {
  if (const auto* norm = node.as<op::Norm>()) return expand_norm(graph, *norm, node.inputs);
  if (const auto* rope = node.as<op::Rope>()) return expand_rope(graph, *rope, node.inputs);
  return node.as<op::Softmax>() ? expand_softmax(graph, node.inputs[0]) : no_value;
}

}  // namespace

void decompose(Program& program, const std::function<bool(const Node&)>& keep) {
  for (Graph& entry : std::exchange(program.entries, {})) {
    GraphBuilder graph(program, entry.name);
    std::vector<ValueId> moved;
    for (Node& node : entry.nodes) {
      const bool kept = keep(node);
      renumber(node.inputs, moved);
      graph.set_layer(node.layer);
      const ValueId expanded = kept ? no_value : expand_composite(graph, node);
      moved.push_back(expanded == no_value ? graph.add(node) : expanded);
    }
    renumber(entry.results, moved);
    graph.finish(entry.results);
  }
}

}  // namespace myna
