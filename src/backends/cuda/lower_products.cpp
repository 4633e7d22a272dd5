// Products with dense matrices. Those that share their input run as one launch.
#include <algorithm>

#include "backends/cuda/lowering.h"

namespace myna::cuda {
namespace {

/// Beyond these, decoding the weights once for all rows is worth staging them.
constexpr int most_streamed_rows = 2;

/// Emits `projections` of the input of `linear`, as the values `targets`.
void emit_products(Lowering& lowering, const Node& linear, Projections projections,
                   const std::vector<ValueId>& targets) {
  const ValueId x = linear.inputs[op::Linear::X];
  const int columns = projections.items[0].matrix.columns;
  const int lines = lines_of(linear), rows = lowering.rows(x) * lines;
  const bool packed = is_packed(lowering, linear);
  const auto define_outputs = [&](bool stages, bool pads) {
    for (size_t i = 0; i < targets.size(); ++i) {
      Output& output = projections.outputs[i];
      output = stages && lines == 1 ? lowering.define_output(targets[i], pads)
                                    : Output{lowering.define_floats(targets[i])};
      output.plain.stride /= lines;
    }
  };
  if (packed && suits_few_rows(projections, rows, lowering.hardware)) {
    const Staged staged = lowering.staged_lines(x, columns);
    define_outputs(true, false);
    return lowering.emit(FewRowsProduct{staged, rows, projections});
  }
  if (packed && rows > most_streamed_rows) {
    const Staged staged = lowering.staged_lines(x, columns);
    define_outputs(true, true);
    return emit_tiled_product(lowering, {{staged, rows, projections}});
  }
  const NormedRows input = lowering.normed_lines(x, columns);
  define_outputs(false, false);
  if (!packed) return lowering.emit(ExactProduct{input.x, input.norm, rows, projections});
  lowering.emit(StreamedProduct{input.x, input.norm, rows, projections});
}

/// Whether a product is one of a gated pair, which their reader runs.
bool is_spoken_for(const Lowering& lowering, ValueId product) {
  const ValueId reader = lowering.index.readers(product).front();
  return reader != no_value && is_packed(lowering, lowering.node(product)) &&
         lowering.node(reader).inputs.size() == 2 &&
         activates_products(lowering.index, lowering.node(reader));
}

}  // namespace

bool is_packed(const Lowering& lowering, const Node& product) {
  const Graph& graph = lowering.index.graph();
  return !has_plain_matrices(lowering.program, graph, product) &&
         !(lowering.is_exact && has_half_matrices(lowering.program, graph, product));
}

void emit_tiled_product(Lowering& lowering, const TiledProducts& products) {
  suits_large_product(products, lowering.hardware) ? lowering.emit(LargeProduct{products})
                                                   : lowering.emit(products);
}

Projection projection_of(Lowering& lowering, const Node& linear) {
  return {lowering.matrix(linear, op::Linear::Matrix),
          lowering.floats(linear.inputs[op::Linear::Bias]).data};
}

void lower_linear(Lowering& lowering, ValueId value) {
  const Node& linear = lowering.node(value);
  const auto is_plain = [&](const Node& product) {
    return has_plain_matrices(lowering.program, lowering.index.graph(), product);
  };
  std::vector<ValueId> group = {value};
  for (const ValueId other : lowering.index.readers(linear.inputs[op::Linear::X])) {
    if (other == no_value || lowering.is_done(other) || group.size() == Projections::most) continue;
    const Node& sibling = lowering.node(other);
    if (sibling.as<op::Linear>() && lines_of(sibling) == lines_of(linear) &&
        is_packed(lowering, sibling) == is_packed(lowering, linear) &&
        is_plain(sibling) == is_plain(linear) && !is_spoken_for(lowering, other)) {
      group.push_back(other);
    }
  }
  Projections projections;
  for (const ValueId member : group)
    projections.items[projections.count++] = projection_of(lowering, lowering.node(member));
  emit_products(lowering, linear, projections, group);
}

void lower_added_linear(Lowering& lowering, ValueId value, const Addition& addition) {
  const Node& linear = lowering.node(value);
  lowering.mark_done(value);
  const Projections projections{.items = {projection_of(lowering, linear)},
                                .count = 1,
                                .residual = {lowering.floats(addition.residual), addition.factor}};
  emit_products(lowering, linear, projections, {addition.target});
}

bool lower_activated_products(Lowering& lowering, ValueId map) {
  const Node& node = lowering.node(map);
  const auto is_available = [&](ValueId input) {
    return !lowering.is_done(input) && is_packed(lowering, lowering.index.producer(input));
  };
  if (!activates_products(lowering.index, node) ||
      !std::all_of(node.inputs.begin(), node.inputs.end(), is_available)) {
    return false;
  }
  ValueId arguments[2];
  Projections projections{.activated = true,
                          .activation = activation_of(lowering, node, arguments)};
  for (const ValueId product : arguments) {
    if (product != no_value)
      projections.items[projections.count++] =
          projection_of(lowering, lowering.index.producer(product));
  }
  emit_products(lowering, lowering.index.producer(arguments[0]), projections, {map});
  return true;
}

}  // namespace myna::cuda
