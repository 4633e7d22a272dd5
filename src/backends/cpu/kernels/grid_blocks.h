// Blocks of the grid formats, which stay as small as in the file until they are read.
#pragma once

#include "backends/cpu/kernels/block_scales.h"

namespace myna::cpu::MYNA_ISA {

/// Room for an integer block with 8-bit group scales and 4-bit codes.
struct alignas(64) ExpandedGridBlock {
  /// The scales end where a cache line does.
  std::byte padding[64 - strip_scale_bytes];
  std::byte bytes[strip_scale_bytes + strip_rows * (block_columns / 16 + block_columns / 2)];
};

/// Looks up the entries of a block. Gives `out.bytes`.
const std::byte* expand_grid_block(const MatrixLayout& layout, const std::byte* block,
                                   ExpandedGridBlock& out);

}  // namespace myna::cpu::MYNA_ISA
