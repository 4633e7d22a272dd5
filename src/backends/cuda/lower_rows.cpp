// The primitives and composites that work within a row and have one general kernel each.
#include "backends/cuda/lowering.h"
#include "base/error.h"

namespace myna::cuda {
namespace {

void lower_input(Lowering& lowering, ValueId value) {
  const op::Input& input = *lowering.node(value).as<op::Input>();
  if (input.kind == op::Input::Kind::Given) {
    const int64_t first = input.column * given_rows(lowering.shape.tokens, lowering.shape.spans);
    return lowering.define_at(value,
                              {reinterpret_cast<const std::byte*>(lowering.embeddings + first),
                               int64_t{lowering.width(value)} * 4});
  }
  const bool ids = input.kind == op::Input::Kind::TokenId;
  const int64_t* numbers = ids ? lowering.step.token_ids : lowering.step.positions;
  lowering.define_at(value, {reinterpret_cast<const std::byte*>(numbers), sizeof(int64_t)});
}

void lower_reduction(Lowering& lowering, ValueId value, ReduceLines::Kind kind) {
  const ValueId x = lowering.node(value).inputs[0];
  lowering.emit(ReduceLines{kind, lowering.floats(x), lowering.rows(value),
                            lines_of(lowering.node(x)), length_of(lowering.node(x)),
                            lowering.define_floats(value).data});
}

void lower_concat(Lowering& lowering, ValueId value) {
  const Node& node = lowering.node(value);
  const int lines = static_cast<int>(
      element_count(Shape(node.shape.begin(), node.shape.begin() + node.as<op::Concat>()->axis)));
  for (const ValueId part : node.inputs) lowering.compute(part);
  std::byte* output = lowering.define(value);
  for (const ValueId part : node.inputs) {
    const int length = lowering.width(part) / lines;
    lowering.emit(CopyLines{lowering.bytes(part), nullptr, lowering.rows(value), lines, length,
                            width_of(node) / lines, element_bytes(node), output});
    output += int64_t{length} * element_bytes(node);
  }
}

void lower_lookup(Lowering& lowering, ValueId value) {
  const Node& node = lowering.node(value);
  Lookup lookup{.table = lowering.matrix(node, 0),
                .element_bytes = element_bytes(node),
                .ids = lowering.integers(node.inputs[1]),
                .rows = lowering.rows(value),
                .count = lines_of(node),
                .output = lowering.define(value)};
  lookup.plain_table = reinterpret_cast<const std::byte*>(lookup.table.floats);
  if (node.as<op::Lookup>()->takes_embeddings) {
    lookup.embeddings = lowering.embeddings;
    lookup.embedding_count = lowering.shape.embedding_floats / lookup.table.columns;
  }
  lowering.emit(lookup);
}

void lower_indexing(Lowering& lowering, ValueId value) {
  const Node& node = lowering.node(value);
  const Node& x = lowering.node(node.inputs[0]);
  lowering.emit(Index{lowering.bytes(node.inputs[0]), lowering.integers(node.inputs[1]),
                      node.as<op::Scatter>() ? lowering.floats(node.inputs[2]) : Floats{},
                      lowering.rows(value), lines_of(x), length_of(x),
                      length_of(lowering.node(node.inputs[1])), element_bytes(node),
                      lowering.define(value)});
}

void lower_top_k(Lowering& lowering, ValueId value) {
  const Node& node = lowering.node(value);
  select_largest(lowering, {.x = lowering.floats(node.inputs[0]),
                            .rows = lowering.rows(value),
                            .lines = lines_of(node),
                            .length = length_of(lowering.node(node.inputs[0])),
                            .count = length_of(node),
                            .indices = reinterpret_cast<int64_t*>(lowering.define(value))});
}

void lower_small_product(Lowering& lowering, ValueId value) {
  const Node& node = lowering.node(value);
  lowering.emit(SmallProduct{
      lowering.floats(node.inputs[0]), lowering.floats(node.inputs[1]), lowering.rows(value),
      width_of(node), static_cast<int>(node.shape[node.shape.size() - 2]), length_of(node),
      length_of(lowering.node(node.inputs[0])), lowering.define_floats(value).data});
}

void lower_selection(Lowering& lowering, ValueId value) {
  const Node& node = lowering.node(value);
  if (lowering.shape.outputs == lowering.shape.tokens)
    return lowering.alias(value, node.inputs[0], 0);
  lowering.emit(CopyLines{lowering.bytes(node.inputs[0]), lowering.step.outputs,
                          lowering.rows(value), 1, width_of(node), width_of(node),
                          element_bytes(node), lowering.define(value)});
}

}  // namespace

void lower_primitive(Lowering& lowering, ValueId value) {
  using Kind = ReduceLines::Kind;
  const Node& node = lowering.node(value);
  if (node.as<op::Input>()) return lower_input(lowering, value);
  if (const auto* reduce = node.as<op::Reduce>()) {
    return lower_reduction(lowering, value,
                           reduce->kind == op::Reduce::Kind::Sum ? Kind::Sum : Kind::Max);
  }
  if (node.as<op::Softmax>()) return lower_reduction(lowering, value, Kind::Softmax);
  if (node.as<op::Concat>()) return lower_concat(lowering, value);
  if (node.as<op::Lookup>()) return lower_lookup(lowering, value);
  if (node.as<op::Gather>() || node.as<op::Scatter>()) return lower_indexing(lowering, value);
  if (node.as<op::TopK>()) return lower_top_k(lowering, value);
  if (node.as<op::Product>()) return lower_small_product(lowering, value);
  if (node.as<op::SelectOutputs>()) return lower_selection(lowering, value);
  if (node.as<op::PoolSpans>()) {
    return lowering.emit(PoolSpans{lowering.floats(node.inputs[0]), lowering.step.spans,
                                   lowering.rows(value), width_of(node),
                                   lowering.define_floats(value).data});
  }
  if (!node.as<op::Rope>())
    fail(ErrorKind::Unsupported, "CUDA has no kernel for {}", operation_name(node.operation));
  lowering.emit(Rope{lowering.floats(node.inputs[op::Rope::X]), rotation_of(lowering, node),
                     lowering.rows(value), width_of(node), length_of(node),
                     lowering.define_floats(value).data});
}

Rotation rotation_of(Lowering& lowering, const Node& rope) {
  const op::Rope& settings = *rope.as<op::Rope>();
  return {lowering.floats(rope.inputs[op::Rope::Cos]), lowering.floats(rope.inputs[op::Rope::Sin]),
          lowering.width(rope.inputs[op::Rope::Cos]), settings.offset,
          settings.pairs == op::Rope::Pairs::Adjacent};
}

void lower_norm(Lowering& lowering, ValueId value, const Gating& gating) {
  const Node& node = lowering.node(value);
  const int length = length_of(node);
  const auto factor = [&](ValueId constant) {
    if (constant == no_value) return Norm::Factor{};
    return Norm::Factor{lowering.floats(constant).data, lowering.width(constant) / length};
  };
  lowering.emit(Norm{.x = lowering.floats(node.inputs[op::Norm::X]),
                     .rows = lowering.rows(value),
                     .lines = lines_of(node),
                     .length = length,
                     .epsilon = node.as<op::Norm>()->epsilon,
                     .centered = node.as<op::Norm>()->centered,
                     .scale = factor(node.inputs[op::Norm::Scale]),
                     .shift = factor(node.inputs[op::Norm::Shift]),
                     .gate = lowering.floats(gating.gate),
                     .activation = gating.activation,
                     .output = length % 4 == 0 ? lowering.define_output(gating.target, false)
                                               : Output{lowering.define_floats(gating.target)}});
}

void select_largest(Lowering& lowering, SelectLargest select) {
  while (select.chunks() > 1) {
    SelectLargest round = select;
    round.indices = nullptr;
    round.candidates = nullptr;
    select.length = round.chunks() * select.count;
    select.keys = round.next_keys =
        lowering.scratch<uint64_t>(int64_t{select.rows} * select.lines * select.length);
    lowering.emit(round);
  }
  lowering.emit(select);
}

}  // namespace myna::cuda
