#include "engine/working_memory.h"

#include <algorithm>

#include "graph/rewrite.h"

namespace myna {
namespace {

constexpr size_t program_bytes = size_t{24} << 20;
constexpr size_t tokenizer_bytes_per_token = 160;

/// The most that the values of a graph take at once, if each is freed after its last use.
size_t peak_value_bytes(Graph graph, const PlanOptions& options) {
  hoist_output_selection(graph);
  fuse_maps(graph);
  const auto bytes_of = [&](const Node& node) -> size_t {
    if (node.rows == Rows::None || node.as<op::View>()) return 0;
    const int rows = node.rows == Rows::Tokens ? options.max_tokens : options.max_outputs;
    return rows * node.width() * sizeof(float);
  };
  std::vector<int> uses_left = count_uses(graph);
  size_t live = 0, peak = 0;
  for (const Node& node : graph.nodes) {
    live += bytes_of(node);
    peak = std::max(peak, live);
    for (const ValueId input : node.inputs) {
      if (input != no_value && --uses_left[input] == 0) live -= bytes_of(graph.nodes[input]);
    }
  }
  return peak;
}

}  // namespace

size_t estimate_working_bytes(const Model& model, const PlanOptions& options) {
  size_t bytes = program_bytes + tokenizer_bytes_per_token * model.vocabulary_size;
  for (const Graph& graph : model.program.entries) bytes += peak_value_bytes(graph, options);
  return bytes;
}

}  // namespace myna
