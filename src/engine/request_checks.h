// Refuses a request that could never run, before it takes any memory.
#pragma once

#include "backends/device.h"
#include "engine/loaded_model.h"
#include "engine/request.h"

namespace myna {

void check_request(const Request& request, const LoadedModel& loaded, const PlanOptions& limits);

}  // namespace myna
