// A program's weights in the forms that the kernels read.
#pragma once

#include <map>
#include <span>

#include "backends/cpu/strip_packer.h"
#include "graph/program.h"

namespace myna::cpu {

/// Some rows of one matrix of a stack.
struct MatrixPart {
  int matrix = 0;
  int first_row = 0;  ///< A multiple of 16.
  int rows = 0;

  /// The floats from one input's results to the next one's.
  int stride() const { return static_cast<int>(round_up(rows, panel_rows_limit)); }
};

/// A matrix, or a stack of them. It is packed once if memory allows, and otherwise a strip at a
/// time from the mapped file as it is used; the results are the same bits.
class Matrix {
 public:
  Matrix(const Kernels& kernels, Tensor tensor);

  int rows() const { return rows_; }
  bool takes_quantized_input() const {
    return packer_.layout().kind == MatrixLayout::Kind::Integer;
  }

  /// Sets each input's row of `sums` to the part's product with it, plus `bias` unless that is
  /// null. `bias` is that of the whole stack.
  void multiply(const MatrixPart& part, std::span<const void* const> inputs, const float* bias,
                float* sums, Scratch& scratch) const;

 private:
  friend class Weights;

  int64_t strip_count() const { return strips_each_ * (tensor_.row_count() / rows_); }
  size_t strip_bytes() const { return packer_.layout().strip_bytes; }
  /// The row of the tensor at which a strip of the stack starts.
  int64_t first_row(int64_t strip) const {
    return strip / strips_each_ * rows_ + strip % strips_each_ * strip_rows;
  }
  void pack(int64_t first, int64_t count, std::byte* out, Scratch& scratch) const;

  Tensor tensor_;
  StripPacker packer_;
  MatrixKernel kernel_;
  int rows_;
  int64_t strips_each_;
  std::byte* packed_ = nullptr;
};

class Weights {
 public:
  /// Packs the matrices that fit in `memory_budget` bytes, in parallel, and lets go of the file's
  /// pages as they are consumed.
  Weights(const Program& program, Machine& machine, size_t memory_budget);

  /// For a weight that Linear or Experts multiplies by.
  const Matrix& matrix(const Node& weight) const {
    return matrices_.at(weight.as<op::Weight>()->index);
  }
  bool is_packed(const Node& weight) const;
  const Tensor& tensor(const Node& weight) const {
    return program_.weights[weight.as<op::Weight>()->index].tensor;
  }
  /// All of a weight as floats or 64-bit integers, decoded on the first call.
  const void* plain(const Node& weight);

 private:
  void pack(Machine& machine, size_t memory_budget);

  const Program& program_;
  std::map<int, Matrix> matrices_;
  PageBuffer packed_;
  std::map<int, std::vector<float>> reals_;
  std::map<int, std::vector<int64_t>> integers_;
};

}  // namespace myna::cpu
