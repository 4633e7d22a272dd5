// LoRA adapters, from PEFT folders and GGUF files. They are merged into the weights as those are
// read, so they cost nothing while a model runs and need no kernels.
#pragma once

#include "checkpoint/model_file.h"
#include "model/weights/weight_options.h"

namespace myna {

class Binding;

/// A change to a matrix, or to each of a stack: scale * left * right.
struct LowRankDelta {
  Tensor left;   ///< [..., rows, rank]
  Tensor right;  ///< [..., rank, columns]
  float scale = 1;
  /// For DoRA, the length that each output's weights then get.
  std::vector<float> lengths;
  bool is_transposed = false;  ///< The outputs are the matrix's columns.
};

struct Adapter {
  /// The kind of checkpoint whose tensors it names.
  Checkpoint::Kind kind = Checkpoint::Kind::Gguf;
  std::string architecture;  ///< Empty where it does not say.
  std::map<std::string, LowRankDelta> deltas;
  TensorMap replacements;  ///< Tensors that were trained whole.
};

Adapter read_adapter(const AdapterChoice& choice);

/// For a checkpoint of the adapter's kind. A quantized matrix that changes becomes Q8_0, since its
/// own steps are coarser than most deltas.
void merge_adapter(const Adapter& adapter, Checkpoint& checkpoint);

/// For a PEFT adapter and a GGUF checkpoint. Adds the deltas as tensors under their own names; only
/// the architecture file knows where they belong, and binding it merges them.
void add_adapter_deltas(const Adapter& adapter, Checkpoint& checkpoint);
/// The native function with which binding does so.
void define_adapter_functions(Binding& binding);

}  // namespace myna
