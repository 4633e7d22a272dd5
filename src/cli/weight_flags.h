// The flags that change a model's weights as it loads.
#pragma once

#include "cli/command_line.h"
#include "model/weights/weight_options.h"

namespace myna {

/// --quantize, --imatrix, --lora, --lora-scaled and --type-43.
void declare_weight_flags(CommandLine& line, WeightOptions& options);

}  // namespace myna
