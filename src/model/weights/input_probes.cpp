#include "model/weights/input_probes.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "formats/computed.h"
#include "formats/half.h"
#include "formats/unaligned.h"
#include "graph/builder.h"
#include "graph/rewrite.h"

namespace myna {
namespace {

Tensor identity_stack(int64_t experts, int64_t size) {
  const auto make = [size](int64_t first, int64_t count, std::byte* rows) {
    std::fill_n(rows, count * size * 2, std::byte{0});
    for (int64_t i = 0; i < count; ++i)
      formats::store(rows + (i * size + (first + i) % size) * 2, to_f16(1));
  };
  return computed_tensor(TensorType::F16, {experts, size, size}, {make, [](int64_t, int64_t) {}});
}

}  // namespace

class InputProbes::Rewriter {
 public:
  Rewriter(Program& program, std::vector<Probe>& probes)
      : program_(program), graph_(program, "generate"), probes_(probes) {}

  void rewrite(std::vector<Node> nodes) {
    std::vector<ValueId> moved;
    for (Node& node : nodes) {
      renumber(node.inputs, moved);
      moved.push_back(graph_.add(node));
      if (node.as<op::Linear>()) probe_linear(node);
      if (node.as<op::Experts>()) probe_experts(node);
    }
    remove_dead_nodes(program_.entries[graph_.finish(results_)]);
  }

 private:
  size_t result_for(ValueId value) {
    const size_t index = std::find(results_.begin(), results_.end(), value) - results_.begin();
    if (index == results_.size()) results_.push_back(value);
    return index;
  }

  void add_probe(ValueId matrix, ValueId inputs, ValueId choices = no_value) {
    const NamedTensor& weight = program_.weights[graph_.node(matrix).as<op::Weight>()->index];
    // Slices of one stored matrix meet the same inputs.
    if (!seen_.emplace(weight.name, inputs).second) return;
    Probe probe{weight.name, weight.tensor.row_length(), result_for(inputs)};
    if (choices != no_value) {
      probe.experts = weight.tensor.shape[0];
      probe.choices = result_for(graph_.apply(Function::ToFloat, {choices}));
    }
    probes_.push_back(std::move(probe));
  }

  void probe_linear(const Node& node) {
    ValueId x = node.inputs[op::Linear::X];
    if (graph_.node(x).as<op::SelectOutputs>()) x = graph_.node(x).inputs[0];
    if (graph_.node(x).rows == Rows::Tokens) add_probe(node.inputs[op::Linear::Matrix], x);
  }

  /// What an expert feeds its last matrix is what it would give if that matrix were the identity.
  void probe_experts(const Node& node) {
    using enum op::Experts::Inputs;
    const std::vector<ValueId>& in = node.inputs;
    const Shape stack = graph_.node(in[Up]).shape;
    const auto [identity, is_new] = identities_.try_emplace({stack[0], stack[1]}, no_value);
    if (is_new) identity->second = graph_.constant(identity_stack(stack[0], stack[1]));
    // A share of 1, but with rows, as kernels expect it.
    const ValueId nothing =
        graph_.apply(Function::Multiply, {graph_.slice(in[Shares], 0, 0, 1), graph_.real(0)});
    const ValueId share = graph_.apply(Function::Add, {nothing, graph_.real(1)});
    std::vector<ValueId> hidden;
    for (int64_t i = 0, used = graph_.node(in[Choices]).width(); i < used; ++i) {
      hidden.push_back(graph_.experts({in[X], graph_.slice(in[Choices], 0, i, 1), share, in[Gate],
                                       in[Up], identity->second, in[GateBias], in[UpBias]},
                                      node.as<op::Experts>()->activation));
    }
    if (in[Gate] != no_value) add_probe(in[Gate], in[X], in[Choices]);
    add_probe(in[Up], in[X], in[Choices]);
    add_probe(in[Down], graph_.concat(hidden, 0), in[Choices]);
  }

  Program& program_;
  GraphBuilder graph_;
  std::vector<Probe>& probes_;
  std::vector<ValueId> results_;
  std::set<std::pair<std::string, ValueId>> seen_;
  std::map<std::pair<int64_t, int64_t>, ValueId> identities_;
};

InputProbes::InputProbes(Program& program) {
  const int entry = program.find_entry("generate");
  if (entry < 0 || program.find_entry("encode") >= 0)
    fail(ErrorKind::Unsupported, "only a decoder that generates text can be measured");
  std::vector<Node> nodes = std::move(program.entries[entry].nodes);
  program.entries.clear();
  Rewriter(program, probes_).rewrite(std::move(nodes));
}

void InputProbes::record(const StepResults& results, ImportanceMatrix& matrix) const {
  for (const Probe& probe : probes_) {
    const std::span<const float> inputs = results.values[probe.inputs];
    const std::span<const float> choices = results.values[probe.choices];
    ColumnSums& sums = matrix.entries[probe.weight];
    if (sums.counts.empty()) {
      sums.counts.resize(std::max<int64_t>(probe.experts, 1));
      sums.squares.resize(sums.counts.size() * probe.columns);
    }
    require(sums.squares.size() == sums.counts.size() * probe.columns,
            "{} is used with inputs of several lengths", probe.weight);
    const size_t rows = inputs.size() / probe.columns;
    const size_t uses = probe.experts > 0 ? choices.size() : rows;
    for (size_t use = 0; use < uses; ++use) {
      const auto expert = probe.experts > 0 ? static_cast<int64_t>(choices[use]) : 0;
      if (expert < 0 || expert >= std::ssize(sums.counts)) continue;
      const float* x = &inputs[use / (uses / rows) * probe.columns];
      float* squares = &sums.squares[expert * probe.columns];
      for (int64_t i = 0; i < probe.columns; ++i) squares[i] += x[i] * x[i];
      ++sums.counts[expert];
    }
  }
}

}  // namespace myna
