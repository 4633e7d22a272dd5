// The checks that the builder's operations share.
#pragma once

#include <string_view>

#include "graph/program.h"

namespace myna {

/// Checks one input of an operation. An error reads "linear: the bias must be ..., but is ...".
class InputCheck {
 public:
  InputCheck(std::string_view operation, std::string_view role, const Node& node)
      : operation_(operation), role_(role), node_(node) {}

  const InputCheck& floats() const;
  const InputCheck& integers() const;
  const InputCheck& constant() const;
  const InputCheck& weight() const;
  const InputCheck& per_token() const;
  /// A length of -1 matches any.
  const InputCheck& shaped(const Shape& expected) const;
  /// The axes before the last `free_axes` must be those of `other`.
  const InputCheck& leading_like(const Shape& other, size_t free_axes) const;
  const InputCheck& min_rank(size_t rank) const;

  Shape shape() const { return node_.shape; }

 private:
  const InputCheck& expect(bool holds, std::string_view expected) const;

  std::string_view operation_;
  std::string_view role_;
  const Node& node_;
};

/// An axis counted from the end when negative, as an index.
size_t axis_index(std::string_view operation, const Shape& shape, int axis);

Shape contiguous_strides(const Shape& shape);

/// The strides with which `shape` is read when it is broadcast to `target`.
Shape broadcast_strides(const Shape& shape, const Shape& target);

}  // namespace myna
