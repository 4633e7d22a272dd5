#include "backends/vulkan/fusion.h"

#include <algorithm>

#include "graph/checks.h"
#include "graph/rewrite.h"

namespace myna::vulkan {
namespace {

bool adds_two_arguments(const Expression& terms) {
  return terms.size() == 3 && terms[0].function == Function::Argument &&
         terms[1].function == Function::Argument && terms[0].operands[0] != terms[1].operands[0] &&
         terms[2].function == Function::Add && terms[2].operands[0] != terms[2].operands[1];
}

}  // namespace

bool is_contiguous(const Shape& shape, const Shape& strides) {
  const Shape plain = contiguous_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != plain[axis]) return false;
  }
  return true;
}

Fusion::Fusion(const Graph& graph)
    : nodes_(graph.nodes),
      uses_(count_uses(graph)),
      is_deferred_(nodes_.size()),
      last_uses_(nodes_.size(), no_value) {
  const auto end = static_cast<ValueId>(nodes_.size());
  std::vector<const Node*> last_readers(nodes_.size());
  for (const ValueId value : graph.results) last_uses_[value] = end;
  for (ValueId value = end - 1; value >= 0; --value) {
    const bool is_inner = last_readers[value] != nullptr && last_uses_[value] != end;
    is_deferred_[value] = is_inner && can_wait(value, *last_readers[value]);
    last_uses_[value] = std::max(last_uses_[value], value);
    for (const ValueId input : nodes_[value].inputs) {
      if (input == no_value) continue;
      last_uses_[input] =
          std::max(last_uses_[input], is_deferred_[value] ? last_uses_[value] : value);
      if (last_readers[input] == nullptr) last_readers[input] = &nodes_[value];
    }
  }
}

bool Fusion::is_reshape(const Node& node) const {
  const auto* view = node.as<op::View>();
  return view != nullptr && node.width() == nodes_[node.inputs[0]].width() &&
         is_contiguous(node.shape, view->strides);
}

bool Fusion::can_wait(ValueId value, const Node& last_reader) const {
  const Node& node = nodes_[value];
  if (node.as<op::Map>()) {
    return last_reader.as<op::Linear>() && uses_[value] == 1 && is_activation(node) &&
           !adds_two_arguments(node.as<op::Map>()->expression);
  }
  return node.as<op::Norm>() || node.as<op::Rope>() || node.as<op::Linear>() ||
         node.as<op::Experts>() || node.as<op::TopK>() || node.as<op::Gather>() ||
         node.as<op::Softmax>() || is_reshape(node);
}

const Node* Fusion::deferred(ValueId value) const {
  if (!is_deferred_[value]) return nullptr;
  const Node& node = nodes_[value];
  return is_reshape(node) ? deferred(node.inputs[0]) : &node;
}

const Node* Fusion::exclusive(ValueId value) const {
  if (!is_deferred_[value] || uses_[value] != 1) return nullptr;
  const Node& node = nodes_[value];
  return is_reshape(node) ? exclusive(node.inputs[0]) : &node;
}

const Node* Fusion::plain_norm(ValueId value, int64_t size) const {
  const Node* node = deferred(value);
  const auto* norm = node ? node->as<op::Norm>() : nullptr;
  if (norm == nullptr || norm->centered || node->shape.back() != size) return nullptr;
  const ValueId scale = node->inputs[op::Norm::Scale];
  const bool is_plain = node->inputs[op::Norm::Shift] == no_value &&
                        (scale == no_value || nodes_[scale].width() == size);
  return is_plain ? node : nullptr;
}

bool Fusion::is_activation(const Node& node) const {
  const auto is_alike = [&](ValueId value) {
    const Node& argument = nodes_[value];
    return argument.element == Element::Float && argument.rows == node.rows &&
           argument.width() == node.width();
  };
  return node.as<op::Map>() && node.element == Element::Float && !node.inputs.empty() &&
         node.inputs.size() <= 2 && std::all_of(node.inputs.begin(), node.inputs.end(), is_alike);
}

int Fusion::added_product(const Node& node) const {
  if (!is_activation(node) || !adds_two_arguments(node.as<op::Map>()->expression)) return -1;
  // The later of two products is likely the one that is ready last.
  const int later = node.inputs[1] > node.inputs[0] ? 1 : 0;
  for (const int number : {later, 1 - later}) {
    const Node* term = exclusive(node.inputs[number]);
    if (term != nullptr && (term->as<op::Linear>() || term->as<op::Experts>())) return number;
  }
  return -1;
}

}  // namespace myna::vulkan
