// Runs one architecture file on one checkpoint.
#pragma once

#include "model/model.h"
#include "model/registry.h"

namespace myna {

struct ModelSource {
  const Registry& registry;
  const Checkpoint& checkpoint;
  std::optional<Config> config;  ///< Absent for a GGUF.
};

Model bind_model(const ModelSource& source, const Architecture& architecture,
                 const ModelOptions& options = {});

}  // namespace myna
