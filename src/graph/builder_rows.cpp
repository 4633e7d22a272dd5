// The builder's operations that rearrange, reduce or normalise the values of a row.
#include <algorithm>

#include "base/error.h"
#include "graph/builder.h"
#include "graph/checks.h"

namespace myna {

ValueId GraphBuilder::reduce(op::Reduce::Kind kind, ValueId x) {
  Shape shape = InputCheck("reduce", "the input", node(x)).floats().min_rank(1).shape();
  shape.back() = 1;
  return add(op::Reduce{kind}, {x}, std::move(shape));
}

ValueId GraphBuilder::view(ValueId x, Shape shape, Shape strides, int64_t offset) {
  const int64_t width = node(x).width();
  require(shape.size() == strides.size(), "view: it needs a stride for each axis");
  double lowest = offset;
  double highest = offset;
  for (size_t i = 0; i < shape.size(); ++i) {
    (strides[i] < 0 ? lowest : highest) += (static_cast<double>(shape[i]) - 1) * strides[i];
  }
  if (element_count(shape) == 0 || lowest < 0 || highest >= width) {
    fail("view: {} with strides {} from {} does not lie within a value of shape {}",
         shape_text(shape), shape_text(strides), offset, shape_text(node(x).shape));
  }
  if (shape == node(x).shape && strides == contiguous_strides(shape)) return x;
  return add(op::View{offset, std::move(strides)}, {x}, std::move(shape), node(x).element);
}

ValueId GraphBuilder::reshape(ValueId x, Shape shape) {
  const std::string asked = shape_text(shape);
  if (const auto open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    *open = node(x).width() / std::max<int64_t>(element_count(shape), 1);
  }
  if (element_count(shape) != node(x).width()) {
    fail("reshape: {} cannot become {}", shape_text(node(x).shape), asked);
  }
  // A reshape of a reshape starts from the original.
  const auto* earlier = node(x).as<op::View>();
  if (earlier != nullptr && earlier->strides == contiguous_strides(node(x).shape)) {
    return view(node(x).inputs[0], shape, contiguous_strides(shape), earlier->offset);
  }
  return view(x, shape, contiguous_strides(shape), 0);
}

ValueId GraphBuilder::slice(ValueId x, int axis, int64_t first, int64_t count, int64_t step) {
  Shape shape = node(x).shape;
  const size_t index = axis_index("slice", shape, axis);
  const double last = first + (static_cast<double>(count) - 1) * step;
  if (count < 1 || first < 0 || first >= shape[index] || last < 0 || last >= shape[index]) {
    fail("slice: {} values from {} do not lie within axis {} of the shape {}", count, first, index,
         shape_text(shape));
  }
  Shape strides = contiguous_strides(shape);
  const int64_t offset = first * strides[index];
  if (count > 1) strides[index] *= step;
  shape[index] = count;
  return view(x, std::move(shape), std::move(strides), offset);
}

ValueId GraphBuilder::transpose(ValueId x, int axis, int other_axis) {
  Shape shape = node(x).shape;
  Shape strides = contiguous_strides(shape);
  const size_t a = axis_index("transpose", shape, axis);
  const size_t b = axis_index("transpose", shape, other_axis);
  std::swap(shape[a], shape[b]);
  std::swap(strides[a], strides[b]);
  return view(x, std::move(shape), std::move(strides), 0);
}

ValueId GraphBuilder::broadcast(ValueId x, const Shape& shape) {
  if (shape == node(x).shape) return x;
  return view(x, shape, broadcast_strides(node(x).shape, shape), 0);
}

ValueId GraphBuilder::concat(std::vector<ValueId> parts, int axis) {
  require(!parts.empty(), "concat: there is nothing to join");
  if (parts.size() == 1) return parts[0];
  Shape shape = node(parts[0]).shape;
  const Element element = node(parts[0]).element;
  const size_t index = axis_index("concat", shape, axis);
  shape[index] = -1;
  int64_t length = 0;
  for (const ValueId part : parts) {
    const InputCheck check("concat", "each part", node(part));
    length += (element == Element::Float ? check.floats() : check.integers())
                  .shaped(shape)
                  .shape()[index];
  }
  shape[index] = length;
  return add(op::Concat{static_cast<int>(index)}, std::move(parts), std::move(shape), element);
}

ValueId GraphBuilder::lookup(ValueId table, ValueId ids, bool takes_embeddings) {
  const Shape rows =
      InputCheck("lookup", "the table", node(table)).weight().shaped({-1, -1}).shape();
  const Shape count = InputCheck("lookup", "the ids", node(ids)).integers().shaped({-1}).shape();
  if (takes_embeddings) InputCheck("lookup", "the table", node(table)).floats();
  return add(op::Lookup{takes_embeddings}, {table, ids}, {count[0], rows[1]}, node(table).element);
}

ValueId GraphBuilder::gather(ValueId x, ValueId indices) {
  const Shape from = InputCheck("gather", "the input", node(x)).min_rank(1).shape();
  InputCheck("gather", "the indices", node(indices)).integers().leading_like(from, 1);
  return add(op::Gather{}, {x, indices}, node(indices).shape, node(x).element);
}

ValueId GraphBuilder::scatter(ValueId x, ValueId indices, ValueId values) {
  const Shape into = InputCheck("scatter", "the input", node(x)).floats().min_rank(1).shape();
  InputCheck("scatter", "the indices", node(indices)).integers().leading_like(into, 1);
  InputCheck("scatter", "the values", node(values)).floats().shaped(node(indices).shape);
  return add(op::Scatter{}, {x, indices, values}, into);
}

ValueId GraphBuilder::top_k(ValueId x, int64_t count) {
  Shape shape = InputCheck("top_k", "the input", node(x)).floats().min_rank(1).shape();
  require(count >= 1 && count <= shape.back(), "top_k: cannot take {} of {} values", count,
          shape.back());
  shape.back() = count;
  return add(op::TopK{}, {x}, std::move(shape), Element::Integer);
}

ValueId GraphBuilder::product(ValueId a, ValueId b) {
  Shape shape = InputCheck("product", "the first factor", node(a)).floats().min_rank(2).shape();
  Shape expected = shape;
  expected.end()[-2] = -1;
  shape.back() = InputCheck("product", "the second factor", node(b))
                     .floats()
                     .shaped(expected)
                     .shape()
                     .end()[-2];
  return add(op::Product{}, {a, b}, std::move(shape));
}

ValueId GraphBuilder::select_outputs(ValueId x) {
  if (node(x).rows == Rows::Outputs) return x;
  InputCheck("select_outputs", "the input", node(x)).per_token();
  return add(op::SelectOutputs{}, {x}, node(x).shape, node(x).element);
}

ValueId GraphBuilder::pool_spans(ValueId x) {
  InputCheck("pool_spans", "the input", node(x)).floats().per_token();
  return add(op::PoolSpans{}, {x}, node(x).shape);
}

ValueId GraphBuilder::norm(ValueId x, const op::Norm& norm, ValueId scale, ValueId shift) {
  const Shape shape = InputCheck("norm", "the input", node(x)).floats().min_rank(1).shape();
  require(norm.epsilon >= 0, "norm: epsilon cannot be {}", norm.epsilon);
  for (const ValueId factor : {scale, shift}) {
    if (factor == no_value) continue;
    const auto rank = std::clamp<size_t>(node(factor).shape.size(), 1, shape.size());
    InputCheck("norm", factor == scale ? "the weight" : "the bias", node(factor))
        .floats()
        .constant()
        .shaped(Shape(shape.end() - rank, shape.end()));
  }
  return add(norm, {x, scale, shift}, shape);
}

ValueId GraphBuilder::softmax(ValueId x) {
  return add(op::Softmax{}, {x},
             InputCheck("softmax", "the input", node(x)).floats().min_rank(1).shape());
}

ValueId GraphBuilder::rope(ValueId x, ValueId cos, ValueId sin, const op::Rope& rope) {
  const Shape shape = InputCheck("rope", "the input", node(x)).floats().min_rank(1).shape();
  const Shape pairs = InputCheck("rope", "the cosines", node(cos)).floats().shaped({-1}).shape();
  InputCheck("rope", "the sines", node(sin)).floats().shaped(pairs);
  require(rope.offset >= 0 && rope.offset + 2 * pairs[0] <= shape.back(),
          "rope: {} values from {} do not lie within a head of {}", 2 * pairs[0], rope.offset,
          shape.back());
  return add(rope, {x, cos, sin}, shape);
}

}  // namespace myna
