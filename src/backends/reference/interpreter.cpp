#include "backends/reference/interpreter.h"

#include "base/error.h"

namespace myna::reference {

Interpreter::Interpreter(const Program& program, const Graph& graph, const Batch& batch,
                         const PlanOptions& options, const HostState* state)
    : program_(program),
      graph_(graph),
      batch_(batch),
      options_(options),
      state_(state),
      values_(graph.nodes.size()) {
  for (const SequenceStep& sequence : batch.sequences) {
    for (int i = 0; i < sequence.count; ++i) {
      sequences_.push_back(&sequence);
      positions_.push_back(sequence.position + i);
    }
  }
}

void Interpreter::compute(ValueId value) {
  const Node& node = graph_.nodes[value];
  if (node.as<op::Weight>()) return;
  const size_t rows = row_count(batch_, node.rows);
  const size_t width = node.width();
  values_[value].resize(rows * width);
  for (size_t row = 0; row < rows; ++row) {
    const Task task{node, static_cast<int>(row),
                    std::span(values_[value]).subspan(row * width, width)};
    std::visit(
        [this, &task](const auto& operation) {
          if constexpr (requires { this->run(operation, task); }) {
            this->run(operation, task);
          } else {
            fail(ErrorKind::Internal, "{} was not decomposed", operation_name(operation));
          }
        },
        node.operation);
  }
}

Row Interpreter::all_rows(ValueId value) {
  std::vector<Cell>& cells = values_[value];
  // Weights are decoded only if they are read as plain values; matrices never are.
  if (graph_.nodes[value].as<op::Weight>() && cells.empty()) {
    if (graph_.nodes[value].element == Element::Float) {
      for (const float real : tensor_floats(tensor(value))) cells.push_back(Cell::of(real));
    } else {
      for (const int64_t integer : tensor_integers(tensor(value))) cells.push_back({integer});
    }
  }
  return cells;
}

Row Interpreter::row_of(ValueId value, int row) {
  const Node& node = graph_.nodes[value];
  return all_rows(value).subspan(node.rows == Rows::None ? 0 : row * node.width(), node.width());
}

Reals Interpreter::reals(const Task& task, int number) {
  Reals values;
  if (task.node.inputs[number] == no_value) return values;
  for (const Cell cell : input(task, number)) values.push_back(cell.real());
  return values;
}

}  // namespace myna::reference
