#include "cli/bench/arithmetic.h"

#include "graph/rewrite.h"

namespace myna {

double byte_operations_per_token(const Program& program) {
  Graph graph = program.entries.at(program.find_entry("generate"));
  hoist_output_selection(graph);
  double products = 0;
  const auto count = [&](ValueId matrix, int64_t uses) {
    if (matrix == no_value) return;
    const Tensor& tensor = program.weights[graph.nodes[matrix].as<op::Weight>()->index].tensor;
    if (format_of(tensor.type).integers != nullptr)
      products += static_cast<double>(uses * tensor.shape.end()[-2] * tensor.shape.back());
  };
  for (const Node& node : graph.nodes) {
    if (node.rows != Rows::Tokens) continue;
    if (node.as<op::Linear>())
      count(node.inputs[op::Linear::Matrix], node.width() / node.shape.back());
    if (!node.as<op::Experts>()) continue;
    for (const int matrix : {op::Experts::Gate, op::Experts::Up, op::Experts::Down})
      count(node.inputs[matrix], graph.nodes[node.inputs[op::Experts::Choices]].width());
  }
  return 2 * products;
}

}  // namespace myna
