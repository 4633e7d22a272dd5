// The operations on caches and slots.
#include <algorithm>

#include "backends/vulkan/lowering.h"

namespace myna::vulkan {

std::vector<Word> Lowering::cache_constants(int cache) const {
  const Cache& shape = resources_.program.caches[cache];
  const BlockArray& pages = resources_.state.cache(cache).blocks;
  return {cache_type(shape, resources_.options),
          shape.heads,
          shape.size,
          page_tokens / shape.stride,
          pages.stride(),
          shape.pool,
          pages.piece_blocks()};
}

void Lowering::lower(const op::CacheWrite& operation, const Node& node) {
  const Cache& cache = resources_.program.caches[operation.cache];
  const Node* turned = fusion_.exclusive(node.inputs[0]);
  if (turned != nullptr && turns_heads(*turned) && turned->shape.back() == cache.size &&
      format_of(cache_type(cache, resources_.options)).block_values == 1) {
    return add_rope(*turned, operation.cache);
  }
  add_items(Kernel("cache_write", {}, 64).set(32, cache_constants(operation.cache)),
            counts_.tokens * cache.heads * divide_up(cache.size, 4),
            {batch(), input(node, 0), written(region_of(resources_.state.cache(operation.cache)))});
}

void Lowering::lower(const op::CacheRead& operation, const Node& node) {
  const Cache& cache = resources_.program.caches[operation.cache];
  Kernel kernel("cache_read", {node.shape[0], resources_.program.pools[cache.pool].window});
  add_items(
      kernel.set(32, cache_constants(operation.cache)),
      elements(node) / cache.size * divide_up(cache.size, 4),
      {batch(), input_rows(node, 0), region_of(resources_.state.cache(operation.cache)), result()});
}

void Lowering::add_history(const Node& node, int slot, bool convolves) {
  const size_t words = source(node, 0).width() * (node.element == Element::Float ? 1 : 2);
  const StateArray& slots = resources_.state.slot(slot);
  add_items({"history",
             {words, slots.bytes / 4 / words, slots.blocks.stride(), convolves,
              slots.blocks.piece_blocks()},
             64},
            counts_.sequences * words,
            {batch(), written(region_of(slots)), input(node, 0), result(),
             convolves ? input(node, 1) : Region{}});
}

void Lowering::lower(const op::History& operation, const Node& node) {
  add_history(node, operation.slot, false);
}

void Lowering::lower(const op::CausalConvolution& operation, const Node& node) {
  add_history(node, operation.slot, true);
}

/// `inputs` are in the order of the shader's buffers; the second is the keys. The delta rule has no
/// rates.
void Lowering::add_recurrence(const Node& node, int slot, const std::vector<int>& inputs,
                              int64_t rates) {
  constexpr size_t threads = 128, lanes = 8;
  const Shape& keys = source(node, inputs[1]).shape;
  const StateArray& slots = resources_.state.slot(slot);
  std::vector<Region> regions = {batch(), written(region_of(slots)), result()};
  for (const int number : inputs) regions.push_back(input(node, number));
  add_groups({"recurrence",
              {rates == 0, node.shape[0], node.shape[1], keys[1], keys[0],
               std::max<int64_t>(rates, 1), slots.blocks.stride(), slots.blocks.piece_blocks()},
              threads},
             counts_.sequences * divide_up(node.width() * lanes, threads), regions);
}

void Lowering::lower(const op::SelectiveScan& operation, const Node& node) {
  using Scan = op::SelectiveScan;
  add_recurrence(node, operation.slot, {Scan::X, Scan::B, Scan::C, Scan::Step, Scan::A},
                 source(node, Scan::A).shape[1]);
}

void Lowering::lower(const op::DeltaRule& operation, const Node& node) {
  using enum op::DeltaRule::Inputs;
  add_recurrence(node, operation.slot, {Value, Key, Query, Beta, Decay}, 0);
}

}  // namespace myna::vulkan
