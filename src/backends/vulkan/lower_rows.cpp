// The operations that use neither matrices nor state.
#include <algorithm>
#include <bit>
#include <utility>

#include "backends/vulkan/lowering.h"

namespace myna::vulkan {
namespace {

/// KIND of shaders/lines.comp.
enum class LineKind { Sum, Max, Softmax, Norm, CenteredNorm };

/// SOFTMAX_OF of shaders/top_k.comp.
enum class SoftmaxOf { Nothing, Chosen, All };

constexpr int64_t head_threads = 128;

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
  if (add_shares(node)) return;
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

bool Lowering::turns_heads(const Node& rope) const {
  return rope.as<op::Rope>() && rope.shape.back() % 4 == 0 && rope.shape.back() <= 4 * head_threads;
}

void Lowering::add_rope(const Node& node, std::optional<int> cache) {
  using enum op::Rope::Inputs;
  const op::Rope& rope = *node.as<op::Rope>();
  const int64_t size = node.shape.back();
  const std::vector<Word> shapes = {node.width(),
                                    size,
                                    source(node, Cos).width(),
                                    rope.offset,
                                    rope.pairs == op::Rope::Pairs::Adjacent,
                                    cache.has_value()};
  const Source heads = source_of(node, size, turns_heads(node));
  const std::vector<Region> regions = {
      batch(),
      input_rows(node, Cos),
      input_rows(node, Sin),
      cache ? written(region_of(resources_.state.cache(*cache))) : result(),
      heads.values,
      heads.second};
  if (!turns_heads(node)) return add_items({"rope", shapes}, elements(node), regions);
  Kernel kernel("turn_heads", shapes, head_threads);
  heads.specialise(kernel);
  if (cache) kernel.set(32, cache_constants(*cache));
  const size_t lines = elements(node) / size;
  add_groups(std::move(kernel), divide_up(lines, 4 * head_threads / size), regions, {lines});
}

void Lowering::lower(const op::Rope&, const Node& node) { add_rope(node, std::nullopt); }

void Lowering::add_gather(const Node& node, Region indices, size_t entries, size_t entry_values,
                          size_t picks) {
  const size_t words = node.element == Element::Float ? 1 : 2;
  const Node& from = source(node, 0);
  const size_t constant_lines = from.rows == Rows::None ? from.width() / entries / entry_values : 0;
  add_items({"gather", {entry_values * words, picks, constant_lines}}, elements(node) * words,
            {input(node, 0), indices, result()}, {entries});
}

void Lowering::lower(const op::Gather&, const Node& node) {
  if (add_shares(node)) return;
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

bool Lowering::add_shares(const Node& node) {
  const Node* inner = fusion_.exclusive(node.inputs[0]);
  if (inner == nullptr) return false;
  const bool of_chosen = node.as<op::Softmax>() != nullptr;
  const Node &gather = of_chosen ? *inner : node, &softmax = of_chosen ? node : *inner;
  if (!gather.as<op::Gather>() || !softmax.as<op::Softmax>()) return false;
  const ValueId choices = gather.inputs[1];
  const Node& top = nodes_[choices];
  if (!top.as<op::TopK>() || values_[choices] || top.inputs[0] != inner->inputs[0] ||
      top.shape != node.shape || inner->shape.size() != node.shape.size()) {
    return false;
  }
  const size_t size = source(top, 0).shape.back(), wanted = top.shape.back();
  if (size > threads_for(size)) return false;
  add_groups(
      {"top_k", {size, wanted, of_chosen ? SoftmaxOf::Chosen : SoftmaxOf::All}, threads_for(size)},
      elements(top) / wanted, {input(top, 0), result_for(choices), result()});
  return true;
}

Place Lowering::add_candidates(const Node& logits) {
  constexpr size_t chunk = 4 * most_candidates;
  const Region values = values_[id_of(logits)].value_or(Region{});
  Region kept;
  for (size_t length = logits.width(), chunks = 0; chunks != 1;
       length = chunks * counts_.candidates) {
    const bool is_first = chunks == 0;
    chunks = divide_up(length, chunk);
    const Region keys =
        std::exchange(kept, scratch(2 * rows(logits) * chunks * counts_.candidates));
    add_groups({"candidates", {logits.width(), is_first}, most_candidates}, rows(logits) * chunks,
               {values, keys, written(kept)}, {length, counts_.candidates});
  }
  return kept.place;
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
