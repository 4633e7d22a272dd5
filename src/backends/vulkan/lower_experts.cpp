// Routed experts. A line is one of a token's choices. While few lines share an expert, two streamed
// steps do it all; otherwise the lines are listed by expert, and multiplied in panels.
#include "backends/vulkan/lowering.h"

namespace myna::vulkan {

using Part = op::Experts::Inputs;

Lowering::Multiplication Lowering::expert_product(const Node& node, int stack, int bias,
                                                  Region routes) {
  const size_t chosen = source(node, Part::Choices).width(), lines = rows(node) * chosen;
  const size_t experts = source(node, stack).shape[0];
  return {.shape = {matrix(node, stack), lines, experts},
          .result = scratch(lines * matrix(node, stack).rows),
          .bias = input(node, bias),
          .lines_for_input = stack == Part::Down ? 1 : chosen,
          .routes = routes};
}

Lowering::Source Lowering::add_hidden_lines(const op::Experts& operation, const Node& node,
                                            Region routes) {
  const bool is_gated = node.inputs[Part::Gate] != no_value;
  Multiplication first = is_gated ? expert_product(node, Part::Gate, Part::GateBias, routes)
                                  : expert_product(node, Part::Up, Part::UpBias, routes);
  const bool streams = is_streamed(first.shape.lines, first.shape.experts);
  const bool are_alike = !is_gated || (first.shape.matrix.is_like(matrix(node, Part::Up)) &&
                                       (node.inputs[Part::GateBias] == no_value) ==
                                           (node.inputs[Part::UpBias] == no_value));
  if (!streams || !are_alike) {
    add_product(node, first);
    if (!is_gated) return {first.result, first.result, nullptr, &operation.activation};
    const Multiplication up = expert_product(node, Part::Up, Part::UpBias, routes);
    add_product(node, up);
    return {first.result, up.result, nullptr, &operation.activation};
  }

  first.activation = &operation.activation;
  if (is_gated) {
    first.shape.parts = 2;
    first.second_matrix = &matrix(node, Part::Up);
    first.second_bias = input(node, Part::UpBias);
  }
  // Groups that rank the logits themselves need not wait for the choices.
  const Node* top = fusion_.deferred(node.inputs[Part::Choices]);
  if (top != nullptr && top->as<op::TopK>() && first.shape.experts <= most_ranked_experts &&
      source(*top, 0).shape == Shape{source(node, Part::Up).shape[0]}) {
    first.routes = input(*top, 0);
    first.ranks = true;
  }
  add_product(node, first);
  return {first.result};
}

void Lowering::lower(const op::Experts& operation, const Node& node, Region addend) {
  const Hardware& hardware = resources_.context.hardware();
  const Matrix& down = matrix(node, Part::Down);
  const size_t experts = source(node, Part::Up).shape[0],
               chosen = source(node, Part::Choices).width();
  const size_t lines = rows(node) * chosen, hidden_size = down.layout.columns;
  // The shares come first, since their step may give the choices too.
  const Region shares = input_rows(node, Part::Shares), choices = input_rows(node, Part::Choices);
  const bool streams = is_streamed(lines, experts);
  Region routes = choices;
  if (!streams) {
    routes = scratch(experts * (lines + 1));
    add_groups({"list_routes", {}}, experts, {choices, written(routes)}, {lines});
  }
  const Lines hidden =
      prepared(add_hidden_lines(operation, node, routes), lines, hidden_size,
               streams ? LineForm::Floats : choose_line_form(hardware, down), current_);
  if (streams && can_mix(hardware, chosen)) {
    return add_streamed({.shape = {down, rows(node), experts, chosen, true},
                         .result = result(),
                         .bias = input(node, Part::DownBias),
                         .addend = addend,
                         .routes = choices,
                         .shares = shares},
                        {hidden.values});
  }
  const Multiplication job = expert_product(node, Part::Down, Part::DownBias, routes);
  streams ? add_streamed(job, {hidden.values}) : add_panels(job, hidden);
  add_items({"mix_experts", {node.width(), chosen, experts, addend.place.buffer != nullptr}},
            rows(node) * divide_up(node.width(), 4),
            {job.result, choices, shares, result(), addend});
}

}  // namespace myna::vulkan
