// Packs the blocks of grid formats as GridLayout describes, with their entries still numbers.
#pragma once

#include "backends/cpu/kernels.h"
#include "formats/tensor_type.h"

namespace myna::cpu {

/// Sets the layout's grid, codebook and `block_bytes`. The format must be a grid.
void describe_grid(const Format& format, MatrixLayout& layout);

/// Makes one block of a strip from that of each of its rows.
void pack_grid_block(const Format& format, const MatrixLayout& layout,
                     decltype(Kernels::interleave) interleave,
                     const std::byte* const (&rows)[strip_rows], std::byte* block);

}  // namespace myna::cpu
