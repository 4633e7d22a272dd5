#include "graph/checks.h"

#include <algorithm>

#include "base/error.h"

namespace myna {

const InputCheck& InputCheck::expect(bool holds, std::string_view expected) const {
  if (holds) return *this;
  fail("{}: {} must be {}, but is {} of {} with shape {}", operation_, role_, expected,
       node_.rows == Rows::None ? "a constant" : "rows",
       node_.element == Element::Float ? "floats" : "integers", shape_text(node_.shape));
}

const InputCheck& InputCheck::floats() const {
  return expect(node_.element == Element::Float, "floats");
}

const InputCheck& InputCheck::integers() const {
  return expect(node_.element == Element::Integer, "integers");
}

const InputCheck& InputCheck::constant() const {
  return expect(node_.rows == Rows::None, "a constant");
}

const InputCheck& InputCheck::weight() const {
  return expect(node_.as<op::Weight>() != nullptr, "a tensor of the model, not a computed value");
}

const InputCheck& InputCheck::per_token() const {
  return expect(node_.rows == Rows::Tokens, "a value with a row for every token");
}

const InputCheck& InputCheck::shaped(const Shape& expected) const {
  const auto matches = [](int64_t wanted, int64_t length) {
    return wanted == -1 || wanted == length;
  };
  if (std::equal(expected.begin(), expected.end(), node_.shape.begin(), node_.shape.end(),
                 matches)) {
    return *this;
  }
  std::string text;
  for (const int64_t length : expected) {
    text += (text.empty() ? "" : ", ") + (length == -1 ? "any" : std::to_string(length));
  }
  return expect(false, "of shape [" + text + "]");
}

const InputCheck& InputCheck::leading_like(const Shape& other, size_t free_axes) const {
  Shape expected = other;
  std::fill(expected.end() - free_axes, expected.end(), -1);
  return shaped(expected);
}

const InputCheck& InputCheck::min_rank(size_t rank) const {
  return expect(node_.shape.size() >= rank, fmt::format("of rank {} or more", rank));
}

size_t axis_index(std::string_view operation, const Shape& shape, int axis) {
  const int rank = static_cast<int>(shape.size());
  if (axis < -rank || axis >= rank) {
    fail("{}: the shape {} has no axis {}", operation, shape_text(shape), axis);
  }
  return axis < 0 ? axis + rank : axis;
}

Shape contiguous_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

Shape broadcast_strides(const Shape& shape, const Shape& target) {
  const Shape own = contiguous_strides(shape);
  Shape strides(target.size(), 0);
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t length = shape[shape.size() - back];
    if (back > target.size() || (length != 1 && length != target[target.size() - back])) {
      fail("the shape {} does not broadcast to {}", shape_text(shape), shape_text(target));
    }
    if (length != 1) strides[target.size() - back] = own[shape.size() - back];
  }
  return strides;
}

}  // namespace myna
