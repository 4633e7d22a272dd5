// Element-wise expressions and views. Where it can, a Map becomes the end of its producer's kernel.
#include <algorithm>

#include "backends/cuda/lowering.h"
#include "base/error.h"
#include "graph/checks.h"

namespace myna::cuda {
namespace {

bool is_plain_term(const Term& term) { return term.factor == 1 && term.gate == no_value; }

/// residual + factor * (experts + shared), where either of the others may be absent.
bool lower_sum_with_experts(Lowering& lowering, ValueId value, std::vector<Term> terms) {
  const auto routed = std::find_if(terms.begin(), terms.end(), [&](const Term& term) {
    return term.gate == no_value && lowering.can_absorb<op::Experts>(term.value);
  });
  if (routed == terms.end()) return false;
  const ValueId experts = lowering.index.origin(routed->value);
  Addition addition{value, no_value, routed->factor};
  terms.erase(routed);
  Term shared;
  for (const Term& term : terms) {
    const bool looks_shared = term.gate != no_value || lowering.can_absorb<op::Linear>(term.value);
    if (looks_shared && term.factor == addition.factor && shared.value == no_value) {
      shared = term;
    } else if (is_plain_term(term) && addition.residual == no_value) {
      addition.residual = term.value;
    } else {
      return false;
    }
  }
  lower_experts(lowering, experts, addition, shared);
  return true;
}

bool lower_sum(Lowering& lowering, ValueId value) {
  const std::vector<Term> terms = match_sum(lowering.index, lowering.node(value));
  if (lower_sum_with_experts(lowering, value, terms)) return true;
  for (size_t i = terms.size(); terms.size() <= 2 && i-- > 0;) {
    const Term& term = terms[i];
    const Term other = terms.size() == 2 ? terms[1 - i] : Term{};
    if (term.gate != no_value || !is_plain_term(other) ||
        !lowering.can_absorb<op::Linear>(term.value) ||
        lines_of(lowering.index.producer(term.value)) > 1) {
      continue;
    }
    lower_added_linear(lowering, lowering.index.origin(term.value),
                       {value, other.value, term.factor});
    return true;
  }
  return false;
}

void lower_activation(Lowering& lowering, ValueId value) {
  using Kind = Activation::Kind;
  ValueId arguments[2];
  const Activation activation = activation_of(lowering, lowering.node(value), arguments);
  const auto [first, second] = arguments;
  const GraphIndex& index = lowering.index;
  if (second == no_value && lowering.can_absorb<op::CausalConvolution>(first)) {
    return lower_convolution(lowering, index.origin(first), {value, no_value, activation});
  }
  if (second != no_value && lowering.can_absorb<op::Norm>(second)) {
    return lower_norm(lowering, index.origin(second), {value, first, activation});
  }
  if (activation.kind == Kind::Sigmoid && activation.second == Activation::Second::Multiplies &&
      lowering.can_absorb<op::Attention>(second)) {
    return lower_attention(lowering, index.origin(second), {value, first});
  }
  lowering.emit(Combine{lowering.floats(first), lowering.floats(second), activation,
                        lowering.rows(value), lowering.width(value),
                        lowering.define_output(value, true)});
}

/// Sets the axes of `map` from the strides of each argument, joining those that all read as one.
void set_axes(Map& map, const Shape& shape, const std::vector<Shape>& strides) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool joins = map.rank > 0;
    for (size_t i = 0; joins && i < strides.size(); ++i) {
      joins = map.arguments[i].strides[map.rank - 1] == strides[i][axis] * shape[axis];
    }
    if (!joins) {
      if (map.rank == Map::most_axes) fail(ErrorKind::Internal, "a value has too many axes");
      map.lengths[map.rank++] = 1;
    }
    map.lengths[map.rank - 1] *= static_cast<int>(shape[axis]);
    for (size_t i = 0; i < strides.size(); ++i)
      map.arguments[i].strides[map.rank - 1] = static_cast<int>(strides[i][axis]);
  }
}

void emit_map(Lowering& lowering, ValueId value, Map map, const std::vector<Shape>& strides) {
  const Node& node = lowering.node(value);
  set_axes(map, node.shape, strides);
  map.rows = lowering.rows(value);
  map.width = width_of(node);
  map.gives_integers = node.element == Element::Integer;
  map.output = lowering.define(value);
  lowering.emit(map);
}

}  // namespace

Activation activation_of(const Lowering& lowering, const Node& node, ValueId (&arguments)[2]) {
  const auto* experts = node.as<op::Experts>();
  ActivationMatch match =
      match_activation(experts ? experts->activation : node.as<op::Map>()->expression);
  if (match.activation.kind == Activation::Kind::Interpreted)
    match.activation.expression = lowering.weights.expression(node);
  if (experts == nullptr) {
    arguments[0] = node.inputs[0];
    arguments[1] = node.inputs.size() > 1 ? node.inputs[1] : no_value;
  }
  if (match.swapped) std::swap(arguments[0], arguments[1]);
  return match.activation;
}

void lower_map(Lowering& lowering, ValueId value) {
  const Node& node = lowering.node(value);
  if (lower_sum(lowering, value) || lower_activated_products(lowering, value)) return;
  if (is_activation(lowering.index, node)) return lower_activation(lowering, value);
  Map map{.expression = lowering.weights.expression(node)};
  std::vector<Shape> strides;
  for (const ValueId input : node.inputs) {
    map.arguments[strides.size()].rows = lowering.bytes(input);
    strides.push_back(broadcast_strides(lowering.node(input).shape, node.shape));
  }
  emit_map(lowering, value, map, strides);
}

void lower_view(Lowering& lowering, ValueId value) {
  const Node& node = lowering.node(value);
  const op::View& view = *node.as<op::View>();
  const int64_t offset = view.offset * element_bytes(node);
  if (is_contiguous_view(node)) return lowering.alias(value, node.inputs[0], offset);
  Map map{};
  map.arguments[0].rows = lowering.bytes(node.inputs[0]);
  map.arguments[0].rows.data += offset;
  emit_map(lowering, value, map, {view.strides});
}

}  // namespace myna::cuda
