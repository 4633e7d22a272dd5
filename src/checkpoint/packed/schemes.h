// The schemes of quantized checkpoints. Each function gives the matrix, [outputs, inputs].
#pragma once

#include <optional>
#include <vector>

#include "formats/tensor.h"

namespace myna::packed {

/// What config.json says that the shapes of the tensors do not.
struct Conventions {
  std::vector<int64_t> block_rows, block_columns;  ///< The sizes that it names.
  bool zero_points_are_less_one = true;            ///< As in the first form of GPTQ.
  bool ternary_scales_divide = true;
};

/// How many of `length` values share each of `scales`. The last block may be short.
int64_t block_length(int64_t length, int64_t scales, const std::vector<int64_t>& stated);

struct Parts {
  Tensor codes;
  Tensor scales;
  std::optional<Tensor> zero_points;
  std::optional<Tensor> groups;  ///< The group of each column.
};

/// GPTQ and AWQ, whose words run along the inputs and the outputs respectively.
Tensor from_column_words(const Parts& parts, const Conventions& conventions);
/// compressed-tensors' pack-quantized.
Tensor from_row_words(const Parts& parts, const Shape& shape, const Conventions& conventions);

/// FP8 or INT8, with a scale for the whole, for each row, or for each block of a grid.
Tensor from_scaled_bytes(const Parts& parts, const Conventions& conventions);
/// `factor` multiplies the scales of all groups.
Tensor from_nvfp4(const Parts& parts, float factor);
Tensor from_mxfp4(const Parts& parts);

/// bitsandbytes' NF4 and FP4. The scales may themselves be codes, with levels and scales of their
/// own.
struct TableParts {
  Tensor codes, levels, scales;
  Tensor settings;  ///< The bytes of a JSON object.
  std::optional<Tensor> scale_levels, scale_scales;
};
Tensor from_level_table(const TableParts& parts);

/// Weights of -1, 0 and 1 times `scale`, four to a byte: one from each quarter of the rows.
Tensor from_ternary_bytes(const Tensor& codes, float scale);

}  // namespace myna::packed
