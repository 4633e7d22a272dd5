// How matrix products are cut up for threads: into units of 64 weight rows, for a block of inputs.
#pragma once

#include <algorithm>
#include <span>

#include "backends/cpu/weights.h"

namespace myna::cpu {

inline constexpr int unit_rows = panel_rows_limit;

inline int unit_count(int rows) { return static_cast<int>(divide_up(rows, unit_rows)); }

/// The size of equal blocks of inputs that fit a tile, as a multiple of what kernels take at once.
inline int input_block(int inputs) {
  return static_cast<int>(round_up(divide_up(inputs, divide_up(inputs, tile_inputs)), 12));
}

/// The most units whose sums fit a tile.
inline int longest_unit_range(int inputs) {
  return tile_floats / unit_rows / std::min(inputs, tile_inputs);
}

inline MatrixPart part_of_units(int matrix, int matrix_rows, int first_unit, int end_unit) {
  return {matrix, first_unit * unit_rows,
          std::min(end_unit * unit_rows, matrix_rows) - first_unit * unit_rows};
}

/// Where a tile's results go: rows of floats, or of quantized runs.
struct TileTarget {
  std::byte* first_row;
  size_t row_bytes;
  InputForm form;
};

/// Applies `expression` to a tile of `count` rows, and stores the part's columns of the result.
inline void finish_tile(const Kernels& kernels, const Expression& expression,
                        const MapOperand* arguments, const MatrixPart& part, int count,
                        const TileTarget& target, Scratch& scratch) {
  MapTask task{expression.data(), static_cast<int>(expression.size()),
               arguments,         scratch.tiles[2],
               part.rows,         count,
               part.rows};
  if (target.form == InputForm::Floats) {
    task.out = target.first_row + part.first_row * sizeof(float);
    task.out_stride = static_cast<int64_t>(target.row_bytes / sizeof(float));
  }
  kernels.map(task);
  for (int row = 0; target.form != InputForm::Floats && row < count; ++row) {
    kernels.quantize(
        scratch.tiles[2] + row * part.rows, part.rows, target.form,
        target.first_row + row * target.row_bytes + input_bytes(target.form, part.first_row));
  }
}

}  // namespace myna::cpu
