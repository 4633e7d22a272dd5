// Evaluates a graph node by node, keeping every value.
#pragma once

#include <bit>

#include "backends/host_state.h"

namespace myna::reference {

/// A double or an integer, so that operations that only move values are written once. The zero of
/// both is the default.
struct Cell {
  int64_t integer = 0;

  double real() const { return std::bit_cast<double>(integer); }
  static Cell of(double value) { return {std::bit_cast<int64_t>(value)}; }
};

using Row = std::span<const Cell>;
using Reals = std::vector<double>;

Cell evaluate(const Expression& expression, Row arguments);

class Interpreter {
 public:
  /// `state` may be null when only constants are computed.
  Interpreter(const Program& program, const Graph& graph, const Batch& batch,
              const PlanOptions& options, const HostState* state);

  /// Its inputs must have been computed, and it must not be a composite.
  void compute(ValueId value);
  Row all_rows(ValueId value);

 private:
  /// One row of one node.
  struct Task {
    const Node& node;
    int row;
    std::span<Cell> out;
  };

  Row row_of(ValueId value, int row);
  Row input(const Task& task, int number) { return row_of(task.node.inputs[number], task.row); }
  /// Empty for an input that was left out.
  Reals reals(const Task& task, int number);
  const Shape& input_shape(const Task& task, int number) const {
    return graph_.nodes[task.node.inputs[number]].shape;
  }
  const Tensor& tensor(ValueId weight) const {
    return program_.weights[graph_.nodes[weight].as<op::Weight>()->index].tensor;
  }

  // rows.cpp
  void run(const op::Input& input, const Task& task);
  void run(const op::Map& map, const Task& task);
  void run(const op::Reduce& reduce, const Task& task);
  void run(const op::View& view, const Task& task);
  void run(const op::Concat& concat, const Task& task);
  void run(const op::Lookup& lookup, const Task& task);
  void run(const op::Gather&, const Task& task);
  void run(const op::Scatter&, const Task& task);
  void run(const op::TopK&, const Task& task);
  void run(const op::Product&, const Task& task);
  void run(const op::SelectOutputs&, const Task& task);
  void run(const op::PoolSpans&, const Task& task);
  void run(const op::Linear&, const Task& task);
  void run(const op::Experts& experts, const Task& task);
  /// Matrix number `stacked` of the weight at input `matrix` times x, plus the bias at input
  /// `bias`.
  Reals multiply(const Task& task, int matrix, int bias, int64_t stacked,
                 std::span<const double> x);

  // state.cpp
  void run(const op::CacheWrite& write, const Task& task);
  void run(const op::CacheRead& read, const Task& task);
  void run(const op::History& history, const Task& task);
  void run(const op::Attention& attention, const Task& task);
  void run(const op::CausalConvolution& convolution, const Task& task);
  void run(const op::SelectiveScan& scan, const Task& task);
  void run(const op::DeltaRule& rule, const Task& task);
  std::byte* cache_row(int cache, const Task& task, int64_t row) const;
  std::vector<float> read_cache_row(int cache, const Task& task, int64_t row) const;
  /// The slot of the row's sequence, cleared first at position 0.
  template <class T>
  std::span<T> slot(int index, const Task& task) const;

  const Program& program_;
  const Graph& graph_;
  const Batch& batch_;
  const PlanOptions& options_;
  const HostState* state_;
  std::vector<const SequenceStep*> sequences_;  ///< Of each token.
  std::vector<int> positions_;
  std::vector<std::vector<Cell>> values_;
};

}  // namespace myna::reference
