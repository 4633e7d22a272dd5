#include "graph/program.h"

#include <algorithm>
#include <array>

namespace myna {
namespace {

template <class... Ops>
bool is_one_of(const Operation& operation) {
  return (std::holds_alternative<Ops>(operation) || ...);
}

double share_read(const Graph& graph, const Node& user, size_t input) {
  const Shape& shape = graph.nodes[user.inputs[input]].shape;
  const auto share_of_first_axis = [&](ValueId choices) {
    return std::min(1.0, static_cast<double>(graph.nodes[choices].width()) / shape[0]);
  };
  if (user.as<op::Lookup>() && input == 0) return share_of_first_axis(user.inputs[1]);
  if (user.as<op::Experts>() && input >= op::Experts::Gate) {
    return share_of_first_axis(user.inputs[op::Experts::Choices]);
  }
  return 1;
}

}  // namespace

int Program::find_entry(std::string_view name) const {
  const auto found = std::find_if(entries.begin(), entries.end(),
                                  [&](const Graph& graph) { return graph.name == name; });
  return found == entries.end() ? -1 : static_cast<int>(found - entries.begin());
}

std::string_view operation_name(const Operation& operation) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"input",          "weight",         "map",        "reduce",      "view",
       "concat",         "lookup",         "gather",     "scatter",     "top_k",
       "product",        "select_outputs", "pool_spans", "cache_write", "cache_read",
       "history",        "linear",         "experts",    "attention",   "causal_convolution",
       "selective_scan", "delta_rule",     "norm",       "softmax",     "rope"});
  static_assert(names.size() == std::variant_size_v<Operation>);
  return names[operation.index()];
}

bool is_row_local(const Operation& operation) {
  return is_one_of<op::Map, op::Reduce, op::View, op::Concat, op::Lookup, op::Gather, op::Scatter,
                   op::TopK, op::Product, op::Linear, op::Experts, op::Norm, op::Softmax, op::Rope>(
      operation);
}

size_t weight_bytes_per_token(const Program& program, int entry) {
  const Graph& graph = program.entries.at(entry);
  std::vector<double> shares(program.weights.size());
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == no_value) continue;
      if (const auto* weight = graph.nodes[node.inputs[i]].as<op::Weight>()) {
        shares[weight->index] = std::max(shares[weight->index], share_read(graph, node, i));
      }
    }
  }
  double bytes = 0;
  for (size_t i = 0; i < shares.size(); ++i) bytes += shares[i] * program.weights[i].tensor.bytes();
  return static_cast<size_t>(bytes);
}

}  // namespace myna
