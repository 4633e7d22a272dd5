// The operations that use neither matrices nor state.
#include <algorithm>
#include <bit>

#include "backends/vulkan/lowering.h"

namespace myna::vulkan {
namespace {

/// KIND of shaders/lines.comp.
enum class LineKind { Sum, Max, Softmax, Norm, CenteredNorm };

/// For a group that shares `count` items.
size_t threads_for(size_t count) { return std::clamp<size_t>(std::bit_ceil(count), 32, 256); }

}  // namespace

void Lowering::lower(const op::Input& operation, const Node&) {
  if (operation.kind == op::Input::Kind::Given) {
    const auto rows =
        given_rows(static_cast<int64_t>(counts_.tokens), static_cast<int64_t>(counts_.spans));
    return alias(batch(layout_.embeddings + operation.column * rows * sizeof(float)));
  }
  alias(batch(operation.kind == op::Input::Kind::TokenId ? layout_.token_ids : layout_.positions));
}

void Lowering::add_lines(const Node& node, const std::vector<Word>& shapes,
                         const std::vector<Region>& factors) {
  const int64_t size = source(node, 0).shape.back();
  std::vector<Region> regions = {input(node, 0), result()};
  regions.insert(regions.end(), factors.begin(), factors.end());
  add_groups({"lines", shapes, threads_for(divide_up(size, 4))}, elements(source(node, 0)) / size,
             regions);
}

void Lowering::lower(const op::Reduce& operation, const Node& node) {
  add_lines(node, {operation.kind == op::Reduce::Kind::Sum ? LineKind::Sum : LineKind::Max,
                   source(node, 0).shape.back()});
}

void Lowering::lower(const op::Softmax&, const Node& node) {
  add_lines(node, {LineKind::Softmax, node.shape.back()});
}

void Lowering::lower(const op::Norm& operation, const Node& node) {
  const int64_t size = node.shape.back();
  const auto lines_of = [&](int number) {
    return node.inputs[number] == no_value ? 0 : source(node, number).width() / size;
  };
  add_lines(node,
            {operation.centered ? LineKind::CenteredNorm : LineKind::Norm, size, operation.epsilon,
             lines_of(op::Norm::Scale), lines_of(op::Norm::Shift)},
            {input(node, op::Norm::Scale), input(node, op::Norm::Shift)});
}

void Lowering::lower(const op::Rope& operation, const Node& node) {
  using enum op::Rope::Inputs;
  add_items({"rope",
             {node.width(), node.shape.back(), source(node, Cos).width(), operation.offset,
              operation.pairs == op::Rope::Pairs::Adjacent}},
            elements(node),
            {input_rows(node, X), input_rows(node, Cos), input_rows(node, Sin), result()});
}

void Lowering::add_gather(const Node& node, Region indices, size_t entries, size_t entry_values,
                          size_t picks) {
  const size_t words = node.element == Element::Float ? 1 : 2;
  const Node& from = source(node, 0);
  const size_t constant_lines = from.rows == Rows::None ? from.width() / entries / entry_values : 0;
  add_items({"gather", {entry_values * words, picks, constant_lines}}, elements(node) * words,
            {input(node, 0), indices, result()}, {entries});
}

void Lowering::lower(const op::Gather&, const Node& node) {
  add_gather(node, input_rows(node, 1), source(node, 0).shape.back(), 1, node.shape.back());
}

void Lowering::lower(const op::SelectOutputs&, const Node& node) {
  if (counts_.outputs == counts_.tokens) return alias(input(node, 0));
  add_gather(node, batch(layout_.outputs), counts_.tokens, node.width(),
             resources_.options.max_outputs);
}

void Lowering::lower(const op::Scatter&, const Node& node) {
  add_items({"scatter", {node.shape.back(), source(node, 1).shape.back()}}, elements(node),
            {input_rows(node, 0), input_rows(node, 1), input_rows(node, 2), result()});
}

void Lowering::lower(const op::TopK&, const Node& node) {
  const int64_t size = source(node, 0).shape.back(), wanted = node.shape.back();
  add_groups({"top_k", {size, wanted}, threads_for(size)}, elements(node) / wanted,
             {input(node, 0), result()});
}

void Lowering::lower(const op::Product&, const Node& node) {
  add_items({"small_product",
             {node.shape.end()[-2], node.shape.back(), source(node, 0).shape.back(), node.width(),
              row_stride(node, 0), row_stride(node, 1)}},
            elements(node), {input(node, 0), input(node, 1), result()});
}

void Lowering::lower(const op::PoolSpans&, const Node& node) {
  add_items({"pool_spans", {node.width()}}, elements(node),
            {input(node, 0), batch(layout_.spans), result()});
}

}  // namespace myna::vulkan
