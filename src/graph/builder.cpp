// The builder's bookkeeping, its sources, and element-wise arithmetic.
#include "graph/builder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "graph/rewrite.h"
#include "graph/splice.h"

namespace myna {
namespace {

constexpr size_t max_rank = 6;
constexpr int64_t max_row_width = int64_t{1} << 28;
constexpr size_t max_nodes = size_t{1} << 20;

size_t hash_node(const Node& node) {
  size_t hash = node.operation.index();
  const auto mix = [&](int64_t value) { hash = hash * 1000003 + value; };
  for (const ValueId input : node.inputs) mix(input);
  for (const int64_t length : node.shape) mix(length);
  if (const auto* weight = node.as<op::Weight>()) mix(weight->index);
  return hash;
}

bool takes_only_floats(Function function) {
  return (function >= Function::Floor && function <= Function::GeluTanh) ||
         function == Function::Divide || function == Function::Power;
}

bool takes_only_integers(Function function) {
  return function >= Function::And && function <= Function::ShiftRight;
}

Shape broadcast_together(Function function, Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape result = a;
  for (size_t back = 1; back <= b.size(); ++back) {
    int64_t& length = result[a.size() - back];
    const int64_t other = b[b.size() - back];
    if (length != other && length != 1 && other != 1) {
      fail("{}: the shapes {} and {} do not broadcast together", function_name(function),
           shape_text(a), shape_text(b));
    }
    length = std::max(length, other);
  }
  return result;
}

// The stand-in for an argument while a function is traced.
bool is_placeholder(const Node& node) {
  const auto* map = node.as<op::Map>();
  return map != nullptr && node.inputs.empty() &&
         map->expression.back().function == Function::Argument;
}

}  // namespace

int add_weight(Program& program, std::string name, Tensor tensor) {
  program.weights.push_back({std::move(name), std::move(tensor)});
  return static_cast<int>(program.weights.size()) - 1;
}

int add_cache(Program& program, Cache cache, const PagePool& pool) {
  require(cache.heads > 0 && cache.size > 0 && int64_t{cache.heads} * cache.size <= 1 << 24,
          "a cache cannot have {} heads of size {}", cache.heads, cache.size);
  require(cache.stride > 0 && page_tokens % cache.stride == 0,
          "a cache's stride must divide {}, but is {}", page_tokens, cache.stride);
  require(pool.window >= 0, "a cache's window cannot be {}", pool.window);
  cache.pool = static_cast<int>(std::find(program.pools.begin(), program.pools.end(), pool) -
                                program.pools.begin());
  if (cache.pool == std::ssize(program.pools)) program.pools.push_back(pool);
  program.caches.push_back(cache);
  return static_cast<int>(program.caches.size()) - 1;
}

GraphBuilder::GraphBuilder(Program& program, std::string name) : program_(program) {
  graph_.name = std::move(name);
}

const Node& GraphBuilder::node(ValueId value) const {
  require(value >= 0 && value < std::ssize(graph_.nodes), "a required value is missing");
  return graph_.nodes[value];
}

ValueId GraphBuilder::add(Node node) {
  require(graph_.nodes.size() < max_nodes, "the graph has more than {} operations", max_nodes);
  // What touches state is never shared: a write may come between two equal reads.
  if (is_row_local(node.operation) || node.inputs.empty() || node.as<op::SelectOutputs>()) {
    const size_t hash = hash_node(node);
    for (auto [at, end] = by_hash_.equal_range(hash); at != end; ++at) {
      const Node& other = graph_.nodes[at->second];
      if (other.operation == node.operation && other.inputs == node.inputs &&
          other.shape == node.shape) {
        return at->second;
      }
    }
    by_hash_.emplace(hash, static_cast<ValueId>(graph_.nodes.size()));
  }
  graph_.nodes.push_back(std::move(node));
  return static_cast<ValueId>(graph_.nodes.size()) - 1;
}

ValueId GraphBuilder::add(Operation operation, std::vector<ValueId> inputs, Shape shape,
                          Element element) {
  const std::string_view name = operation_name(operation);
  Node made{std::move(operation), std::move(inputs), std::move(shape), Rows::None, element, layer_};
  for (const ValueId input : made.inputs) {
    if (input == no_value || node(input).rows == Rows::None) continue;
    require(made.rows == Rows::None || made.rows == node(input).rows,
            "{}: its inputs have rows for different things (tokens, outputs or spans)", name);
    made.rows = node(input).rows;
  }
  if (made.as<op::Input>()) made.rows = Rows::Tokens;
  if (made.as<op::SelectOutputs>()) made.rows = Rows::Outputs;
  if (made.as<op::PoolSpans>()) made.rows = Rows::Spans;
  if (made.shape.size() > max_rank || made.width() == 0 ||
      (!made.as<op::Weight>() && made.width() > max_row_width)) {
    fail("{}: a value cannot have the shape {}", name, shape_text(made.shape));
  }
  return add(std::move(made));
}

int GraphBuilder::finish(std::vector<ValueId> results) {
  for (const ValueId result : results) {
    require(node(result).rows != Rows::None && node(result).element == Element::Float,
            "a result of \"{}\" must be floats that depend on the tokens", graph_.name);
  }
  require(program_.find_entry(graph_.name) < 0, "the entry point \"{}\" exists twice", graph_.name);
  graph_.results = std::move(results);
  remove_dead_nodes(graph_);
  require(std::none_of(graph_.nodes.begin(), graph_.nodes.end(), is_placeholder),
          "the argument of an activation is used outside it");
  by_hash_.clear();
  program_.entries.push_back(std::exchange(graph_, {}));
  return static_cast<int>(program_.entries.size()) - 1;
}

ValueId GraphBuilder::token_ids() {
  return add(op::Input{op::Input::Kind::TokenId}, {}, {1}, Element::Integer);
}

ValueId GraphBuilder::positions() {
  return add(op::Input{op::Input::Kind::Position}, {}, {1}, Element::Integer);
}

ValueId GraphBuilder::weight(int index) {
  const Tensor& tensor = program_.weights.at(index).tensor;
  return add(op::Weight{index}, {}, tensor.shape,
             holds_integers(tensor.type) ? Element::Integer : Element::Float);
}

ValueId GraphBuilder::constant(Tensor tensor) {
  return weight(add_weight(program_, "", std::move(tensor)));
}

ValueId GraphBuilder::real(float value) {
  return add(op::Map{{{.function = Function::Constant, .element = Element::Float, .real = value}}},
             {}, {});
}

ValueId GraphBuilder::integer(int64_t value) {
  return add(
      op::Map{{{.function = Function::Constant, .element = Element::Integer, .integer = value}}},
      {}, {}, Element::Integer);
}

ValueId GraphBuilder::apply(Function function, std::vector<ValueId> operands) {
  const int count = operand_count(function);
  require(count > 0 && count == std::ssize(operands), "{} takes {} values, but was given {}",
          function_name(function), count, operands.size());
  const bool any_float = std::any_of(operands.begin(), operands.end(), [&](ValueId operand) {
    return node(operand).element == Element::Float;
  });
  require(!any_float || !takes_only_integers(function), "{} takes only integers",
          function_name(function));
  if (function == (any_float ? Function::ToFloat : Function::ToInteger)) return operands[0];

  const Element taken =
      any_float || takes_only_floats(function) ? Element::Float : Element::Integer;
  Instruction last{function, taken};
  if (function == Function::ToFloat) last.element = Element::Float;
  if (function == Function::ToInteger) last.element = Element::Integer;
  Expression expression;
  Shape shape;
  for (int i = 0; i < count; ++i) {
    if (node(operands[i]).element != taken) operands[i] = apply(Function::ToFloat, {operands[i]});
    shape = broadcast_together(function, shape, node(operands[i]).shape);
    expression.push_back({Function::Argument, taken, {i}});
    last.operands[i] = i;
  }
  expression.push_back(last);
  return add(op::Map{std::move(expression)}, std::move(operands), std::move(shape), last.element);
}

Expression GraphBuilder::trace(int arguments,
                               const std::function<ValueId(std::span<const ValueId>)>& body) {
  std::vector<ValueId> placeholders(arguments);
  for (int i = 0; i < arguments; ++i) {
    placeholders[i] = add(op::Map{{{Function::Argument, Element::Float, {i}}}}, {}, {});
  }
  const ValueId result = apply(Function::ToFloat, {body(placeholders)});

  Expression expression;
  std::map<ValueId, int> spliced;
  const std::function<int(ValueId)> splice = [&](ValueId value) {
    if (const auto known = spliced.find(value); known != spliced.end()) return known->second;
    const Node& source = node(value);
    const auto* map = source.as<op::Map>();
    require(map != nullptr, "an activation can only do arithmetic on its arguments and on numbers");
    // Noted before going deeper, so that the limit also bounds the recursion.
    spliced[value] = -1;
    require(spliced.size() <= max_expression_length, "an activation has more than {} steps",
            max_expression_length);
    return spliced[value] = is_placeholder(source)
                                ? intern_instruction(expression, map->expression[0])
                                : splice_expression(expression, map->expression, [&](int i) {
                                    return splice(source.inputs[i]);
                                  });
  };
  splice(result);
  return expression;
}

}  // namespace myna
