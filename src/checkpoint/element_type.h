// The element types of safetensors and PyTorch files. One that GGUF lacks is presented as the
// narrowest type that holds all its values.
#pragma once

#include "checkpoint/model_file.h"

namespace myna {

struct ElementType {
  std::string_view safetensors_name;
  std::string_view torch_name;
  std::string_view torch_storage_name;  ///< Empty for types newer than typed storages.
  int bytes;
  TensorType type;
  /// Null where the stored bytes already are of `type`.
  void (*widen)(const std::byte* stored, int64_t count, std::byte* widened) = nullptr;
};

/// The type whose `spelling` is `name`, or an error.
const ElementType& element_type_named(std::string_view ElementType::*spelling,
                                      std::string_view name);

/// The tensor whose elements are the rows of `stored`.
Tensor tensor_of_elements(const ElementType& element, Shape shape,
                          std::shared_ptr<const TensorData> stored);

}  // namespace myna
