// Rearranges a tensor's rows into the strips that the matrix kernels read. Nothing is rounded.
#pragma once

#include "backends/cpu/machine.h"
#include "formats/tensor.h"

namespace myna::cpu {

class StripPacker {
 public:
  /// Chooses the most compact layout that a kernel reads.
  StripPacker(const Kernels& kernels, TensorType type, int columns);

  const MatrixLayout& layout() const { return layout_; }

  /// Makes one strip from up to 16 encoded rows. Missing rows repeat the last.
  void pack(const std::byte* rows, int count, std::byte* strip, Scratch& scratch) const;

 private:
  bool choose_integer_layout(const Kernels& kernels);
  int header_bytes(int columns) const;
  void pack_floats(const std::byte* rows, int count, std::byte* strip, Scratch& scratch) const;
  /// These take where the block starts in each row.
  using BlockRows = const std::byte* const[strip_rows];
  void pack_e4m3_run(BlockRows& rows, std::byte* run) const;
  void pack_integer_block(BlockRows& rows, int columns, std::byte* block) const;

  const Format* format_;
  decltype(Kernels::interleave) interleave_;
  MatrixLayout layout_;
  bool widens_codes_ = false;
};

}  // namespace myna::cpu
