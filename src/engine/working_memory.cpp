#include "engine/working_memory.h"

#include <algorithm>

#include "backends/cpu/tables.h"
#include "graph/rewrite.h"

namespace myna {
namespace {

constexpr size_t program_bytes = size_t{24} << 20;
constexpr size_t tokenizer_bytes_per_token = 160;

bool is_matrix_input(const Node& user, size_t input) {
  if (user.as<op::Linear>()) return input == op::Linear::Matrix;
  return user.as<op::Experts>() && input >= op::Experts::Gate && input <= op::Experts::Down;
}

/// For each value, the bytes of one row that the CPU holds for every row. It keeps no product that
/// goes straight into a Map, and 8 bits of what only a matrix reads.
std::vector<size_t> host_row_bytes(const Program& program, const Graph& graph) {
  std::vector<int> plain_uses = count_uses(graph);
  std::vector<size_t> bytes;
  for (const Node& node : graph.nodes) {
    bytes.push_back(node.as<op::View>() ? 0 : node.width() * sizeof(float));
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i];
      if (input == no_value) continue;
      const Node& source = graph.nodes[input];
      if (node.as<op::Map>() && source.as<op::Linear>() && plain_uses[input] == 1) bytes[input] = 0;
      if (!node.as<op::Linear>() || i != op::Linear::Matrix) continue;
      const ValueId x = node.inputs[op::Linear::X];
      const TensorType type = program.weights[source.as<op::Weight>()->index].tensor.type;
      if (format_of(type).block_values > 1 && --plain_uses[x] == 0) bytes[x] = bytes[x] * 5 / 16;
    }
  }
  return bytes;
}

/// What an operation holds only while it runs, for each row.
size_t passing_row_bytes(const Graph& graph, const Node& node) {
  if (!node.as<op::Experts>()) return 0;
  const int64_t chosen = graph.nodes[node.inputs[op::Experts::Choices]].width();
  const int64_t hidden = graph.nodes[node.inputs[op::Experts::Down]].shape.back();
  return chosen * (hidden + node.width()) * sizeof(float);
}

/// The most that the values of a graph take at once, if each is freed after its last use.
size_t peak_value_bytes(const Program& program, Graph graph, const PlanOptions& options,
                        bool on_host) {
  hoist_output_selection(graph);
  fuse_maps(graph);
  const std::vector<size_t> row_bytes = host_row_bytes(program, graph);
  const auto rows_of = [&](const Node& node) -> size_t {
    if (node.rows == Rows::None) return 0;
    return node.rows == Rows::Tokens ? options.max_tokens : options.max_outputs;
  };
  const auto bytes_of = [&](ValueId value) -> size_t {
    const Node& node = graph.nodes[value];
    if (node.as<op::View>()) return 0;
    return rows_of(node) * (on_host ? row_bytes[value] : node.width() * sizeof(float));
  };
  std::vector<int> uses_left = count_uses(graph);
  size_t live = 0, peak = 0;
  for (ValueId value = 0; value < std::ssize(graph.nodes); ++value) {
    const Node& node = graph.nodes[value];
    live += bytes_of(value);
    peak = std::max(peak, live + rows_of(node) * passing_row_bytes(graph, node));
    for (const ValueId input : node.inputs) {
      if (input != no_value && --uses_left[input] == 0) live -= bytes_of(input);
    }
  }
  return peak;
}

}  // namespace

bool is_host(const Device& device) {
  const std::string name = device.name();
  return name.starts_with("cpu") || name.starts_with("reference");
}

size_t estimate_weight_bytes(const Program& program, const Device& device, WeightSet set) {
  const bool on_host = is_host(device);
  // One weight may be kept both as a matrix and as plain numbers.
  std::vector<size_t> as_matrix(program.weights.size()), as_plain(program.weights.size());
  for (const Graph& graph : program.entries) {
    for (const Node& user : graph.nodes) {
      for (size_t i = 0; i < user.inputs.size(); ++i) {
        if (user.inputs[i] == no_value) continue;
        const Node& node = graph.nodes[user.inputs[i]];
        if (!node.as<op::Weight>()) continue;
        const int index = node.as<op::Weight>()->index;
        const Tensor& tensor = program.weights[index].tensor;
        const auto* lookup = i == 0 ? user.as<op::Lookup>() : nullptr;
        const bool is_stack = user.as<op::Experts>() && is_matrix_input(user, i);
        if (set == WeightSet::ReadWhole && (lookup != nullptr || is_stack)) continue;
        if (is_matrix_input(user, i) || (lookup != nullptr && !on_host)) {
          as_matrix[index] = device.matrix_bytes(tensor);
        } else if (lookup == nullptr) {
          as_plain[index] = node.width() * (node.element == Element::Float ? 4 : 8);
        } else if (as_matrix[index] == 0 && !cpu::stays_in_its_file(*lookup, tensor)) {
          as_matrix[index] = tensor.bytes();
        }
      }
    }
  }
  size_t bytes = 0;
  for (size_t i = 0; i < as_matrix.size(); ++i) bytes += as_matrix[i] + as_plain[i];
  return bytes;
}

size_t estimate_value_bytes(const Program& program, const PlanOptions& options, bool on_host) {
  size_t bytes = 0;
  for (const Graph& graph : program.entries)
    bytes = std::max(bytes, peak_value_bytes(program, graph, options, on_host));
  return bytes;
}

size_t estimate_process_bytes(const Model& model) {
  return program_bytes + tokenizer_bytes_per_token * model.vocabulary_size;
}

}  // namespace myna
