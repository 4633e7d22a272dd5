// From a checkpoint as it is stored to the one that is run or written. Tensors stay lazy
// throughout.
#pragma once

#include "model/model.h"

namespace myna {

/// The settings and tensors under the names, and in the layout, of a GGUF file. No tokenizer.
Checkpoint as_gguf(const Checkpoint& checkpoint, const ModelOptions& options);

/// With the adapters of `options.weights` merged into it.
Checkpoint with_adapters(Checkpoint checkpoint, const ModelOptions& options);

/// `load_model`, after all that `options.weights` asks for.
Model load_prepared_model(const Checkpoint& checkpoint, const ModelOptions& options);

}  // namespace myna
