#include "backends/reference/device.h"

#include "backends/reference/interpreter.h"
#include "base/error.h"
#include "graph/builder.h"
#include "graph/rewrite.h"

namespace myna::reference {
namespace {

std::vector<float> rounded(Row cells) {
  std::vector<float> values;
  values.reserve(cells.size());
  for (const Cell cell : cells) values.push_back(static_cast<float>(cell.real()));
  return values;
}

Tensor tensor_of(const Node& node, Row cells) {
  if (node.element == Element::Float) return tensor_from_floats(node.shape, rounded(cells));
  std::vector<int64_t> integers;
  for (const Cell cell : cells) integers.push_back(cell.integer);
  return tensor_from_integers(node.shape, integers);
}

class ReferencePlan final : public HostPlan {
 public:
  ReferencePlan(const Program& program, const PlanOptions& options)
      : HostPlan(program, options), program_(program), options_(options) {
    decompose(program_, [](const Node&) { return false; });
  }

  StepResults run(int entry, const Batch& batch) override {
    check_batch(program_, options_, entry, batch);
    const Graph& graph = program_.entries[entry];
    Interpreter interpreter(program_, graph, batch, options_, &state());
    for (ValueId value = 0; value < std::ssize(graph.nodes); ++value) {
      timed(operation_name(graph.nodes[value].operation), [&] { interpreter.compute(value); });
    }
    results_.clear();
    for (const ValueId result : graph.results)
      results_.push_back(rounded(interpreter.all_rows(result)));
    return {.values = {results_.begin(), results_.end()}};
  }

 private:
  Program program_;
  PlanOptions options_;
  std::vector<std::vector<float>> results_;
};

class ReferenceDevice final : public Device {
 public:
  std::string name() const override { return "reference"; }
  std::string description() const override { return "scalar code in double precision"; }
  size_t free_memory() const override { return available_memory(); }
  double measure_bandwidth() override { return open_device("cpu")->measure_bandwidth(); }

  std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options) override {
    return std::make_unique<ReferencePlan>(program, options);
  }
};

}  // namespace

std::unique_ptr<Device> open() { return std::make_unique<ReferenceDevice>(); }

void fold_constants(Program& program) {
  decompose(program, [](const Node& node) { return node.rows != Rows::None; });
  const Batch no_tokens;
  const PlanOptions no_state;
  for (Graph& graph : program.entries) {
    Interpreter interpreter(program, graph, no_tokens, no_state, nullptr);
    for (ValueId value = 0; value < std::ssize(graph.nodes); ++value) {
      Node& node = graph.nodes[value];
      if (node.rows != Rows::None || node.as<op::Weight>()) continue;
      interpreter.compute(value);
      node.operation =
          op::Weight{add_weight(program, "", tensor_of(node, interpreter.all_rows(value)))};
      node.inputs.clear();
    }
    remove_dead_nodes(graph);
  }
}

}  // namespace myna::reference
