// What a tensor does in a model, as far as its GGUF name tells. Quantizers go by this.
#pragma once

#include <string_view>

#include "formats/tensor.h"

namespace myna {

enum class TensorRole {
  Exact,  ///< Small or delicate, and never quantized: norms, biases, routers, convolutions.
  Embedding,
  Output,  ///< Also the embedding, where the model has no output matrix of its own.
  Query,
  Key,
  Value,  ///< Also a matrix that holds it along with others.
  AttentionOutput,
  Gate,
  Up,
  Down,
  Other,
};

TensorRole role_of(std::string_view name, const Tensor& tensor, bool has_output_matrix);

/// The N of "blk.N.", or -1.
int layer_of(std::string_view name);

}  // namespace myna
