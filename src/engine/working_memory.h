// Estimates the memory that a running model takes beside its weights and its sequence state.
#pragma once

#include "backends/device.h"
#include "model/model.h"

namespace myna {

/// The program and its tokenizer, and the values of the largest step that the options allow.
size_t estimate_working_bytes(const Model& model, const PlanOptions& options);

}  // namespace myna
