// PyTorch tensors, which are views of a storage with any strides.
#pragma once

#include "checkpoint/element_type.h"

namespace myna::torch {

/// The offset and the strides count elements.
struct View {
  int64_t offset;
  Shape shape;
  std::vector<int64_t> strides;
};

/// In place where the view is contiguous. Refuses one that leaves the storage.
Tensor view_tensor(const SharedFile& file, std::span<const std::byte> storage,
                   const ElementType& element, const View& view);

}  // namespace myna::torch
