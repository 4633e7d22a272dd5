// Which nodes of a graph wait until a reader asks for them, so that its shader can compute them
// itself, and how long each value must therefore live.
#pragma once

#include <vector>

#include "graph/program.h"

namespace myna::vulkan {

class Fusion {
 public:
  explicit Fusion(const Graph& graph);

  bool is_deferred(ValueId value) const { return is_deferred_[value]; }
  /// The last node, among those that are not deferred, during which the value may be read.
  ValueId last_use(ValueId value) const { return last_uses_[value]; }

  /// The deferred node that gives this value or what it is a reshape of, or null.
  const Node* deferred(ValueId value) const;
  /// Likewise, if it has no other reader.
  const Node* exclusive(ValueId value) const;
  /// A deferred RMS norm over lines of `size` that all have the same scale, or null.
  const Node* plain_norm(ValueId value, int64_t size) const;

  /// Whether the node is a Map of one or two values of floats that have its own rows and width.
  bool is_activation(const Node& node) const;
  /// For a Map that only adds a product to another value, which input the product is; else -1.
  int added_product(const Node& node) const;

 private:
  bool is_reshape(const Node& node) const;
  bool can_wait(ValueId value, const Node& last_reader) const;

  const std::vector<Node>& nodes_;
  std::vector<int> uses_;
  std::vector<bool> is_deferred_;
  std::vector<ValueId> last_uses_;
};

/// Whether these strides visit the elements of the shape in their order.
bool is_contiguous(const Shape& shape, const Shape& strides);

}  // namespace myna::vulkan
