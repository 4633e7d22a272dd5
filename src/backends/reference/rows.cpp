// The operations that use no sequence state.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/reference/interpreter.h"
#include "graph/checks.h"

namespace myna::reference {
namespace {

/// Where element number `index` of `shape` lies under `strides`.
int64_t strided_offset(int64_t index, const Shape& shape, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    offset += index % shape[axis] * strides[axis];
  }
  return offset;
}

}  // namespace

void Interpreter::run(const op::Input& input, const Task& task) {
  if (input.kind == op::Input::Kind::Given) {
    const size_t first = input.column * given_rows(batch_) + task.row * task.out.size();
    for (size_t i = 0; i < task.out.size(); ++i)
      task.out[i] = Cell::of(batch_.embeddings[first + i]);
    return;
  }
  const bool id = input.kind == op::Input::Kind::TokenId;
  task.out[0] = {id ? batch_.tokens[task.row] : positions_[task.row]};
}

void Interpreter::run(const op::Map& map, const Task& task) {
  const int count = static_cast<int>(task.node.inputs.size());
  std::vector<Row> rows;
  std::vector<Shape> strides;
  for (int i = 0; i < count; ++i) {
    rows.push_back(input(task, i));
    strides.push_back(broadcast_strides(input_shape(task, i), task.node.shape));
  }
  std::vector<Cell> arguments(count);
  for (size_t at = 0; at < task.out.size(); ++at) {
    for (int i = 0; i < count; ++i)
      arguments[i] = rows[i][strided_offset(at, task.node.shape, strides[i])];
    task.out[at] = evaluate(map.expression, arguments);
  }
}

void Interpreter::run(const op::Reduce& reduce, const Task& task) {
  const Reals x = reals(task, 0);
  const int64_t length = input_shape(task, 0).back();
  for (size_t i = 0; i < task.out.size(); ++i) {
    const auto begin = x.begin() + i * length;
    task.out[i] =
        Cell::of(reduce.kind == op::Reduce::Kind::Sum ? std::accumulate(begin, begin + length, 0.0)
                                                      : *std::max_element(begin, begin + length));
  }
}

void Interpreter::run(const op::View& view, const Task& task) {
  const Row x = input(task, 0);
  for (size_t i = 0; i < task.out.size(); ++i) {
    task.out[i] = x[view.offset + strided_offset(i, task.node.shape, view.strides)];
  }
}

void Interpreter::run(const op::Concat& concat, const Task& task) {
  const int64_t runs =
      element_count({task.node.shape.begin(), task.node.shape.begin() + concat.axis});
  auto out = task.out.begin();
  for (int64_t run = 0; run < runs; ++run) {
    for (int i = 0; i < std::ssize(task.node.inputs); ++i) {
      const Row part = input(task, i);
      out = std::copy_n(part.begin() + run * (part.size() / runs), part.size() / runs, out);
    }
  }
}

void Interpreter::run(const op::Lookup& lookup, const Task& task) {
  const Tensor& table = tensor(task.node.inputs[0]);
  const int64_t width = table.row_length();
  auto out = task.out.begin();
  for (const Cell id : input(task, 1)) {
    const bool in_table = id.integer >= 0 && id.integer < table.row_count();
    const int64_t supplied = -1 - id.integer;
    if (in_table && task.node.element == Element::Integer) {
      std::copy_n(all_rows(task.node.inputs[0]).begin() + id.integer * width, width, out);
    } else if (in_table) {
      std::vector<float> values(width);
      decode_rows(table, id.integer, 1, values.data());
      std::transform(values.begin(), values.end(), out, Cell::of);
    } else if (lookup.takes_embeddings && supplied >= 0 &&
               supplied < std::ssize(batch_.embeddings) / width) {
      const auto values = batch_.embeddings.subspan(supplied * width, width);
      std::transform(values.begin(), values.end(), out, Cell::of);
    }
    out += width;
  }
}

void Interpreter::run(const op::Gather&, const Task& task) {
  const Row x = input(task, 0);
  const Row indices = input(task, 1);
  const int64_t length = input_shape(task, 0).back();
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t index = indices[i].integer;
    if (index >= 0 && index < length) task.out[i] = x[i / task.node.shape.back() * length + index];
  }
}

void Interpreter::run(const op::Scatter&, const Task& task) {
  const Row x = input(task, 0);
  const Row indices = input(task, 1);
  const Row values = input(task, 2);
  const int64_t length = task.node.shape.back();
  std::copy(x.begin(), x.end(), task.out.begin());
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t index = indices[i].integer;
    if (index >= 0 && index < length)
      task.out[i / input_shape(task, 1).back() * length + index] = values[i];
  }
}

void Interpreter::run(const op::TopK&, const Task& task) {
  Reals x = reals(task, 0);
  std::replace_if(
      x.begin(), x.end(), [](double value) { return std::isnan(value); }, -INFINITY);
  const int64_t length = input_shape(task, 0).back();
  auto out = task.out.begin();
  for (size_t first = 0; first < x.size(); first += length) {
    std::vector<int64_t> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return x[first + a] > x[first + b]; });
    for (int64_t i = 0; i < task.node.shape.back(); ++i) *out++ = {order[i]};
  }
}

void Interpreter::run(const op::Product&, const Task& task) {
  const Reals a = reals(task, 0);
  const Reals b = reals(task, 1);
  const int64_t m = task.node.shape.end()[-2];
  const int64_t n = task.node.shape.back();
  const int64_t k = input_shape(task, 0).back();
  for (int64_t i = 0; i < std::ssize(task.out); ++i) {
    const double* left = &a[i / n * k];
    task.out[i] =
        Cell::of(std::inner_product(left, left + k, &b[(i / (m * n) * n + i % n) * k], 0.0));
  }
}

void Interpreter::run(const op::SelectOutputs&, const Task& task) {
  const Row x = row_of(task.node.inputs[0], batch_.outputs[task.row]);
  std::copy(x.begin(), x.end(), task.out.begin());
}

void Interpreter::run(const op::PoolSpans&, const Task& task) {
  const TokenSpan span = batch_.spans[task.row];
  for (int token = span.first; token < span.first + span.count; ++token) {
    const Row x = row_of(task.node.inputs[0], token);
    for (size_t i = 0; i < x.size(); ++i)
      task.out[i] = Cell::of(task.out[i].real() + x[i].real() / span.count);
  }
}

Reals Interpreter::multiply(const Task& task, int matrix, int bias, int64_t stacked,
                            std::span<const double> x) {
  const Tensor& weights = tensor(task.node.inputs[matrix]);
  Reals y(weights.shape.end()[-2]);
  std::vector<float> row(x.size());
  for (size_t i = 0; i < y.size(); ++i) {
    const int64_t index = stacked * y.size() + i;
    decode_rows(weights, index, 1, row.data());
    y[i] = std::inner_product(x.begin(), x.end(), row.begin(), 0.0);
    if (task.node.inputs[bias] != no_value) y[i] += input(task, bias)[index].real();
  }
  return y;
}

void Interpreter::run(const op::Linear&, const Task& task) {
  const Reals x = reals(task, op::Linear::X);
  const size_t length = input_shape(task, op::Linear::X).back();
  auto out = task.out.begin();
  for (size_t first = 0; first < x.size(); first += length) {
    const Reals y = multiply(task, op::Linear::Matrix, op::Linear::Bias, 0,
                             std::span(x).subspan(first, length));
    out = std::transform(y.begin(), y.end(), out, Cell::of);
  }
}

void Interpreter::run(const op::Experts& experts, const Task& task) {
  using enum op::Experts::Inputs;
  const Reals x = reals(task, X);
  const Reals shares = reals(task, Shares);
  for (size_t i = 0; i < shares.size(); ++i) {
    const int64_t expert = input(task, Choices)[i].integer;
    if (expert < 0 || expert >= input_shape(task, Up)[0]) continue;
    Reals hidden = multiply(task, Up, UpBias, expert, x);
    const Reals first =
        task.node.inputs[Gate] == no_value ? hidden : multiply(task, Gate, GateBias, expert, x);
    for (size_t j = 0; j < hidden.size(); ++j) {
      const Cell arguments[] = {Cell::of(first[j]), Cell::of(hidden[j])};
      hidden[j] = evaluate(experts.activation, arguments).real();
    }
    const Reals y = multiply(task, Down, DownBias, expert, hidden);
    for (size_t j = 0; j < y.size(); ++j)
      task.out[j] = Cell::of(task.out[j].real() + shares[i] * y[j]);
  }
}

}  // namespace myna::reference
