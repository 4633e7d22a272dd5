// Carries out a fit, and tells of it.
#pragma once

#include "engine/placement/fit.h"

namespace myna {

/// A `SplitPlan` if the fit has several stages. Logs the parts unless all is on the first device.
std::unique_ptr<Plan> compile_fit(const Model& model, const Fit& fit, const EngineOptions& options);

/// Such as "layers 0-11" or "layers 12-23, the output".
std::string describe_part(const Fit& fit, int part);

/// The device whose back end lays out the saved state, and where several do, also how they share
/// it.
struct StateLayout {
  std::string device;
  std::string split;
};
StateLayout state_layout(const Fit& fit);

}  // namespace myna
