// Says which saved states an engine may use.
#pragma once

#include <string>

#include "backends/device.h"
#include "engine/loaded_model.h"

namespace myna {

/// Differs wherever the same tokens would give another state, or the same in another layout.
std::string state_fingerprint(const LoadedModel& loaded, const PlanOptions& options,
                              std::string_view device, std::string_view split = {});

}  // namespace myna
