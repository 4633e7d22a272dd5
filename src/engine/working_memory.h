// Estimates the memory that a program takes on a device, beside its sequence state.
#pragma once

#include "backends/device.h"
#include "model/model.h"

namespace myna {

/// Whether it computes in a machine's main memory.
bool is_host(const Device& device);

/// ReadWhole leaves out the routed experts, and the tables that are only looked up in.
enum class WeightSet { All, ReadWhole };

/// As the device keeps them.
size_t estimate_weight_bytes(const Program& program, const Device& device,
                             WeightSet set = WeightSet::All);

/// The values of the largest step that the options allow.
size_t estimate_value_bytes(const Program& program, const PlanOptions& options, bool on_host);

/// The code, the model's description and its tokenizer.
size_t estimate_process_bytes(const Model& model);

}  // namespace myna
