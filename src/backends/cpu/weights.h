// A program's weights in the forms that the kernels read.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "backends/cpu/strip_packer.h"
#include "graph/program.h"

namespace myna::cpu {

class Drive;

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
  InputForm input_form() const { return packer_.layout().input_form; }

  /// Sets each input's row of `sums` to the part's product with it, plus `bias` unless that is
  /// null. `bias` is that of the whole stack.
  void multiply(const MatrixPart& part, std::span<const void* const> inputs, const float* bias,
                float* sums, Scratch& scratch) const;

  // For a cache that packs members of the stack itself. Strips are numbered through the stack.
  int member_count() const { return static_cast<int>(tensor_.row_count() / rows_); }
  int64_t member_strips() const { return strips_each_; }
  size_t strip_bytes() const { return packer_.layout().strip_bytes; }
  size_t member_bytes() const { return strips_each_ * strip_bytes(); }
  void pack(int64_t first, int64_t count, std::byte* out, Scratch& scratch) const;
  /// Lets go of the file's pages that these strips were packed from.
  void release(int64_t first, int64_t count) const {
    tensor_.data->release(first_row(first), first_row(first + count) - first_row(first));
  }
  /// Says where a member is for the products that follow.
  void set_member(int member, const std::byte* strips) {
    members_.resize(member_count());
    members_[member] = strips;
  }

 private:
  friend class Weights;

  int64_t strip_count() const { return strips_each_ * member_count(); }
  /// The row of the tensor at which a strip of the stack starts.
  int64_t first_row(int64_t strip) const {
    return strip / strips_each_ * rows_ + strip % strips_each_ * strip_rows;
  }

  Tensor tensor_;
  StripPacker packer_;
  MatrixKernel kernel_;
  int rows_;
  int64_t strips_each_;
  std::byte* packed_ = nullptr;
  std::vector<const std::byte*> members_;
};

class Weights {
 public:
  /// Packs the matrices that fit in `memory_budget` bytes, in parallel, and lets go of the file's
  /// pages as they are consumed. See `PlanOptions` for `drive_cache_bytes`.
  Weights(const Program& program, Machine& machine, size_t memory_budget, size_t drive_cache_bytes);
  ~Weights();

  /// Null unless the experts and tables stay on the drive.
  Drive* drive() const { return drive_.get(); }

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
  std::unique_ptr<Drive> drive_;
};

}  // namespace myna::cpu
