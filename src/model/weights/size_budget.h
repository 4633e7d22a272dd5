// Shares a number of bytes between tensors so that the model's output changes least.
#pragma once

#include <span>

#include "model/weights/roles.h"

namespace myna {

struct PlannedTensor {
  std::string name;
  Tensor source;
  TensorRole role;
  std::vector<float> importance;  ///< May be empty.
  TensorType type;
  bool is_settled = false;
};

/// The bytes that it takes in a file, with its padding.
uint64_t planned_bytes(const PlannedTensor& tensor, TensorType type);

/// Sets the types of the tensors that are not settled. `other_bytes` of the file are not tensors.
void fit_to_size(std::span<PlannedTensor> tensors, uint64_t file_bytes, uint64_t other_bytes);

}  // namespace myna
