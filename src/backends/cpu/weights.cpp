#include "backends/cpu/weights.h"

#include <algorithm>

#include "backends/cpu/drive/drive.h"
#include "base/log.h"

namespace myna::cpu {
namespace {

constexpr size_t packing_task_bytes = size_t{4} << 20;

std::vector<ValueId> matrices_of(const Node& node) {
  if (node.as<op::Linear>()) return {node.inputs[op::Linear::Matrix]};
  if (!node.as<op::Experts>()) return {};
  using enum op::Experts::Inputs;
  if (node.inputs[Gate] == no_value) return {node.inputs[Up], node.inputs[Down]};
  return {node.inputs[Gate], node.inputs[Up], node.inputs[Down]};
}

}  // namespace

Matrix::Matrix(const Kernels& kernels, Tensor tensor)
    : tensor_(std::move(tensor)),
      packer_(kernels, tensor_.type, static_cast<int>(tensor_.row_length())),
      kernel_(kernels.find_matrix_kernel(packer_.layout())),
      rows_(static_cast<int>(tensor_.shape.end()[-2])),
      strips_each_(divide_up(rows_, strip_rows)) {}

void Matrix::pack(int64_t first, int64_t count, std::byte* out, Scratch& scratch) const {
  // Rows are fetched many at a time, since a transposed view reads its source in columns.
  const int64_t start = first_row(first);
  const std::byte* rows =
      tensor_.data->rows(start, first_row(first + count) - start, scratch.source_rows);
  for (int64_t strip = first; strip < first + count; ++strip, out += strip_bytes()) {
    packer_.pack(rows + (first_row(strip) - start) * tensor_.row_bytes(),
                 static_cast<int>(first_row(strip + 1) - first_row(strip)), out, scratch);
  }
}

void Matrix::multiply(const MatrixPart& part, std::span<const void* const> inputs,
                      const float* bias, float* sums, Scratch& scratch) const {
  const int stride = part.stride();
  std::fill_n(sums, inputs.size() * stride, 0.F);
  for (size_t i = 0; bias != nullptr && i < inputs.size(); ++i) {
    std::copy_n(bias + int64_t{part.matrix} * rows_ + part.first_row, part.rows, sums + i * stride);
  }
  const int64_t first = part.matrix * strips_each_ + part.first_row / strip_rows;
  const int count = static_cast<int>(divide_up(part.rows, strip_rows));
  MatrixTask task{&packer_.layout(),
                  nullptr,
                  count,
                  inputs.data(),
                  static_cast<int>(inputs.size()),
                  sums,
                  stride,
                  scratch.panel};
  if (packed_ != nullptr) {
    task.strips = packed_ + first * strip_bytes();
    return kernel_(task);
  }
  if (!members_.empty()) {
    task.strips = members_[part.matrix] + part.first_row / strip_rows * strip_bytes();
    return kernel_(task);
  }
  constexpr int strips_at_once = panel_rows_limit / strip_rows;
  scratch.strips.resize(strips_at_once * strip_bytes());
  task.strips = scratch.strips.data();
  for (int strip = 0; strip < count; strip += strips_at_once, task.sums += panel_rows_limit) {
    task.strip_count = std::min(strips_at_once, count - strip);
    pack(first + strip, task.strip_count, scratch.strips.data(), scratch);
    kernel_(task);
  }
}

Weights::Weights(const Program& program, Machine& machine, size_t memory_budget,
                 size_t drive_cache_bytes)
    : program_(program) {
  for (const Graph& graph : program.entries) {
    for (const Node& node : graph.nodes) {
      for (const ValueId value : matrices_of(node)) {
        const Node& weight = graph.nodes[value];
        matrices_.try_emplace(weight.as<op::Weight>()->index, machine.kernels, tensor(weight));
      }
    }
  }
  if (drive_cache_bytes > 0)
    drive_ = std::make_unique<Drive>(program, matrices_, drive_cache_bytes);
  pack(machine, memory_budget);
}

Weights::~Weights() = default;

void Weights::pack(Machine& machine, size_t memory_budget) {
  // A token reads all of a plain matrix but little of a stack, so stacks are the ones left out.
  std::vector<Matrix*> order;
  order.reserve(matrices_.size());
  for (auto& entry : matrices_) order.push_back(&entry.second);
  std::stable_partition(order.begin(), order.end(),
                        [](Matrix* m) { return m->tensor_.shape.size() == 2; });

  struct Task {
    Matrix* matrix;
    size_t offset;
    int64_t first;
    int64_t count;
  };
  std::vector<Task> tasks;
  size_t total = 0;
  size_t left_out = 0;
  for (Matrix* matrix : order) {
    if (drive_ && matrix->tensor_.shape.size() > 2) continue;
    const size_t bytes = round_up(matrix->strip_count() * matrix->strip_bytes(), 64);
    if (total + bytes > memory_budget) {
      left_out += matrix->tensor_.bytes();
      continue;
    }
    const int64_t step = divide_up(packing_task_bytes, matrix->strip_bytes());
    for (int64_t first = 0; first < matrix->strip_count(); first += step) {
      tasks.push_back({matrix, total, first, std::min(step, matrix->strip_count() - first)});
    }
    total += bytes;
  }
  if (left_out > 0) {
    log(LogLevel::Warning,
        "{} MiB of weights do not fit in memory; reading them from the file is much slower",
        (left_out + (1 << 20) - 1) >> 20);
  }

  packed_ = PageBuffer(total, PageBuffer::Pages::Huge);
  for (const Task& task : tasks) task.matrix->packed_ = packed_.data() + task.offset;
  // Long ranges keep the threads from waiting for each other on the same huge page.
  machine.pool.for_ranges(static_cast<int>(tasks.size()), 32, [&](int begin, int end, int thread) {
    for (const Task& task : std::span(tasks).subspan(begin, end - begin)) {
      const Matrix& matrix = *task.matrix;
      matrix.pack(task.first, task.count, matrix.packed_ + task.first * matrix.strip_bytes(),
                  machine.scratch[thread]);
      matrix.release(task.first, task.count);
    }
  });
  for (int thread = 0; thread < machine.pool.size(); ++thread) {
    machine.scratch[thread].source_rows = std::vector<std::byte>();
  }
}

bool Weights::is_packed(const Node& weight) const {
  const auto found = matrices_.find(weight.as<op::Weight>()->index);
  return found != matrices_.end() && found->second.packed_ != nullptr;
}

const void* Weights::plain(const Node& weight) {
  const int index = weight.as<op::Weight>()->index;
  const Tensor& source = tensor(weight);
  if (weight.element == Element::Integer) {
    if (!integers_.contains(index)) integers_[index] = tensor_integers(source);
    return integers_[index].data();
  }
  if (!reals_.contains(index)) {
    reals_[index] = tensor_floats(source);
    source.data->release(0, source.row_count());
  }
  return reals_[index].data();
}

}  // namespace myna::cpu
