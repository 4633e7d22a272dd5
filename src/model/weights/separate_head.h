// A multi-token-prediction head that is published as a GGUF file of its own.
#pragma once

#include "model/model.h"

namespace myna {

/// True for a GGUF that has a head's block, and none of the model's.
bool is_separate_head(const Checkpoint& checkpoint);

/// As `load_prepared_model`, with the entry point "draft" made from `head`.
Model load_with_head(const Checkpoint& checkpoint, const Checkpoint& head, ModelOptions options);

}  // namespace myna
