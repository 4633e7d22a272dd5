#include "backends/cuda/patterns.h"

#include <algorithm>

#include "graph/checks.h"

namespace myna::cuda {
namespace {

/// An instruction, with the way to its operands.
class Subtree {
 public:
  explicit Subtree(const Expression& expression) : Subtree(expression, expression.back()) {}

  Function function() const { return step_->function; }
  bool is(Function wanted) const {
    return function() == wanted && step_->element == Element::Float;
  }
  Subtree operand(int i) const { return {*expression_, (*expression_)[step_->operands[i]]}; }
  int argument() const { return step_->operands[0]; }
  float constant() const { return step_->real; }

 private:
  Subtree(const Expression& expression, const Instruction& step)
      : expression_(&expression), step_(&step) {}

  const Expression* expression_;
  const Instruction* step_;
};

/// A usual function of an argument, or the argument itself.
std::optional<ActivationMatch> match_function(const Subtree& tree) {
  using Kind = Activation::Kind;
  if (tree.is(Function::Argument)) return ActivationMatch{{}, tree.argument() == 1};
  for (const auto& [function, kind] : {std::pair{Function::Sigmoid, Kind::Sigmoid},
                                       {Function::Silu, Kind::Silu},
                                       {Function::Gelu, Kind::Gelu},
                                       {Function::GeluTanh, Kind::GeluTanh}}) {
    if (tree.is(function) && tree.operand(0).is(Function::Argument)) {
      return ActivationMatch{{kind}, tree.operand(0).argument() == 1};
    }
  }
  return std::nullopt;
}

/// The argument of a value that is the sigmoid of one float in each row.
ValueId gate_logit(const GraphIndex& index, ValueId value) {
  const Node& map = index.producer(value);
  if (map.width() != 1 || !is_activation(index, map)) return no_value;
  const auto match = match_function(Subtree(map.as<op::Map>()->expression));
  return match && match->activation.kind == Activation::Kind::Sigmoid
             ? map.inputs[match->swapped ? 1 : 0]
             : no_value;
}

bool collect_terms(const GraphIndex& index, const Node& map, const Subtree& tree, float factor,
                   std::vector<Term>& terms) {
  constexpr size_t most_terms = 3;
  if (terms.size() == most_terms) return false;
  if (tree.is(Function::Argument)) {
    terms.push_back({map.inputs[tree.argument()], factor});
    return true;
  }
  if (tree.is(Function::Add)) {
    return collect_terms(index, map, tree.operand(0), factor, terms) &&
           collect_terms(index, map, tree.operand(1), factor, terms);
  }
  for (int side = 0; tree.is(Function::Multiply) && side < 2; ++side) {
    const Subtree rows = tree.operand(side), other = tree.operand(1 - side);
    if (other.is(Function::Constant))
      return collect_terms(index, map, rows, factor * other.constant(), terms);
    if (!rows.is(Function::Argument) || !other.is(Function::Argument)) continue;
    if (const ValueId gate = gate_logit(index, map.inputs[other.argument()]); gate != no_value) {
      terms.push_back({map.inputs[rows.argument()], factor, gate});
      return true;
    }
  }
  return false;
}

}  // namespace

bool is_contiguous_view(const Node& node) {
  const auto* view = node.as<op::View>();
  if (view == nullptr) return false;
  const Shape strides = contiguous_strides(node.shape);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (node.shape[axis] > 1 && view->strides[axis] != strides[axis]) return false;
  }
  return true;
}

bool carries_slot(const Node& node) {
  return node.as<op::History>() || node.as<op::CausalConvolution>() ||
         node.as<op::SelectiveScan>() || node.as<op::DeltaRule>();
}

GraphIndex::GraphIndex(const Graph& graph) : graph_(graph), readers_(graph.nodes.size()) {
  for (ValueId value = 0; value < std::ssize(graph.nodes); ++value) {
    const Node& own = node(value);
    const bool reshapes = is_contiguous_view(own) && own.width() == node(own.inputs[0]).width();
    origins_.push_back(reshapes ? origin(own.inputs[0]) : value);
    if (reshapes) continue;
    for (const ValueId input : own.inputs) {
      if (input != no_value) readers_[origin(input)].push_back(value);
    }
    const auto uses_cache = [&](size_t cache) {
      cache_users_.resize(std::max(cache_users_.size(), cache + 1));
      cache_users_[cache].push_back(value);
    };
    if (const auto* write = own.as<op::CacheWrite>()) uses_cache(write->cache);
    if (const auto* read = own.as<op::CacheRead>()) uses_cache(read->cache);
    if (const auto* attention = own.as<op::Attention>()) {
      uses_cache(attention->keys);
      if (attention->values != attention->keys) uses_cache(attention->values);
    }
  }
  for (const ValueId result : graph.results) readers_[origin(result)].push_back(no_value);
}

ActivationMatch match_activation(const Expression& expression) {
  const Subtree root(expression);
  if (const auto match = match_function(root)) return *match;
  for (int side = 0; (root.is(Function::Multiply) || root.is(Function::Add)) && side < 2; ++side) {
    auto match = match_function(root.operand(side));
    const Subtree other = root.operand(1 - side);
    if (match && other.is(Function::Argument) && other.argument() == (match->swapped ? 0 : 1)) {
      match->activation.second =
          root.is(Function::Add) ? Activation::Second::Adds : Activation::Second::Multiplies;
      return *match;
    }
  }
  return {{Activation::Kind::Interpreted}};
}

bool is_activation(const GraphIndex& index, const Node& map) {
  return map.as<op::Map>() && map.element == Element::Float && map.inputs.size() <= 2 &&
         std::all_of(map.inputs.begin(), map.inputs.end(), [&](ValueId input) {
           return index.node(input).element == Element::Float &&
                  index.node(input).width() == map.width();
         });
}

bool activates_products(const GraphIndex& index, const Node& map) {
  if (!is_activation(index, map)) return false;
  const Node& first = index.producer(map.inputs[0]);
  return std::all_of(map.inputs.begin(), map.inputs.end(), [&](ValueId input) {
    const Node& product = index.producer(input);
    return product.as<op::Linear>() && index.readers(input).size() == 1 &&
           product.inputs[op::Linear::X] == first.inputs[op::Linear::X];
  });
}

std::vector<Term> match_sum(const GraphIndex& index, const Node& map) {
  std::vector<Term> terms;
  if (!collect_terms(index, map, Subtree(map.as<op::Map>()->expression), 1, terms)) return {};
  for (const Term& term : terms) {
    const auto is_same = [&](const Term& other) {
      return other.value == term.value || other.gate == term.value;
    };
    if (index.node(term.value).width() != map.width() ||
        std::count_if(terms.begin(), terms.end(), is_same) > 1) {
      return {};
    }
  }
  return terms;
}

bool is_plain_norm(const GraphIndex& index, ValueId value, int64_t size) {
  const Node& node = index.producer(value);
  const auto* norm = node.as<op::Norm>();
  if (norm == nullptr || norm->centered || node.shape.back() != size) return false;
  const ValueId scale = node.inputs[op::Norm::Scale];
  return node.inputs[op::Norm::Shift] == no_value &&
         (scale == no_value || index.node(scale).width() == size);
}

std::optional<RouterMatch> match_router(const GraphIndex& index, ValueId choices, ValueId shares) {
  const Node& top = index.node(choices);
  if (!top.as<op::TopK>() || top.width() > Router::most_used ||
      index.node(top.inputs[0]).width() > Router::most_experts) {
    return std::nullopt;
  }
  const ValueId ranked = top.inputs[0];
  const auto gathered_from = [&](ValueId value) {
    const Node& gather = index.node(value);
    return gather.as<op::Gather>() && gather.inputs[1] == choices ? gather.inputs[0] : no_value;
  };
  const auto softmax_of = [&](ValueId value) {
    return value != no_value && index.node(value).as<op::Softmax>() ? index.node(value).inputs[0]
                                                                    : no_value;
  };
  if (const ValueId chosen = softmax_of(shares);
      chosen != no_value && gathered_from(chosen) == ranked) {
    return RouterMatch{ranked, true};
  }
  const ValueId scores = gathered_from(shares), logits = softmax_of(scores);
  if (logits != no_value && (ranked == logits || ranked == scores)) {
    return RouterMatch{logits, false};
  }
  return std::nullopt;
}

HeadScalarMatch match_head_scalar(const GraphIndex& index, ValueId value) {
  const Node& map = index.producer(value);
  if (!map.as<op::Map>()) return {value};
  Subtree tree(map.as<op::Map>()->expression);
  const auto input_of = [&](const Subtree& leaf) {
    const bool fits = leaf.is(Function::Argument) &&
                      index.node(map.inputs[leaf.argument()]).width() == map.width();
    return fits ? map.inputs[leaf.argument()] : no_value;
  };
  const auto peel_constant = [&](Function function) {
    for (int side = 0; tree.is(function) && side < 2; ++side) {
      const ValueId constant = input_of(tree.operand(side));
      if (constant == no_value || index.node(constant).rows != Rows::None) continue;
      tree = tree.operand(1 - side);
      return constant;
    }
    return no_value;
  };
  HeadScalarMatch match{.factor = peel_constant(Function::Multiply)};
  if (tree.is(Function::Sigmoid) || tree.is(Function::Softplus)) {
    match.kind =
        tree.is(Function::Sigmoid) ? HeadScalar::Kind::Sigmoid : HeadScalar::Kind::Softplus;
    tree = tree.operand(0);
  }
  match.bias = peel_constant(Function::Add);
  match.x = input_of(tree);
  return match.x == no_value ? HeadScalarMatch{value} : match;
}

}  // namespace myna::cuda
