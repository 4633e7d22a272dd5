// The operations on caches and slots.
#include <algorithm>
#include <bit>

#include "backends/vulkan/lowering.h"
#include "base/error.h"

namespace myna::vulkan {
namespace {

/// Enough groups of attention to keep a large card busy.
constexpr size_t wanted_attention_groups = 256;
constexpr size_t most_attention_splits = 16;

Region region_of(const StateArray& array) { return {array.start, array.start.address}; }

/// How many queries a group of shaders/attention.comp can hold: a multiple of 4.
size_t queries_that_fit(const VkPhysicalDeviceLimits& limits, int key_size, size_t value_quads) {
  const size_t bytes_each = (round_up(key_size, 4) + 67) * sizeof(float);
  const size_t fitting = limits.maxComputeSharedMemorySize / bytes_each / 4 * 4;
  if (fitting == 0) {
    fail(ErrorKind::Unsupported, "heads of {} values exceed the Vulkan device's shared memory",
         key_size);
  }
  // A thread should not keep more than 8 quads of sums.
  return std::min({fitting, size_t{32}, size_t{8} * 256 / value_quads});
}

}  // namespace

std::vector<Word> Lowering::cache_constants(int cache) const {
  const Cache& shape = resources_.program.caches[cache];
  return {
      cache_type(shape, resources_.options),  shape.heads, shape.size, page_tokens / shape.stride,
      resources_.state.cache(cache).stride(), shape.pool};
}

void Lowering::lower(const op::CacheWrite& operation, const Node& node) {
  const Cache& cache = resources_.program.caches[operation.cache];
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

void Lowering::lower(const op::Attention& operation, const Node& node) {
  using enum op::Attention::Inputs;
  const Cache& keys = resources_.program.caches[operation.keys];
  const size_t heads = node.shape[0], sharing = heads / keys.heads, tokens = counts_.tokens;
  const size_t quads = divide_up(node.shape[1], 4);
  const size_t own_quads = std::min<size_t>(std::bit_ceil(quads), 256);
  const size_t queries = queries_that_fit(resources_.context.limits(), keys.size, own_quads);
  const size_t own_heads = divide_up(sharing, divide_up(sharing, queries));
  const size_t own_tokens = tokens >= 4 * counts_.sequences ? queries / own_heads : 1;
  const size_t groups = divide_up(tokens, own_tokens) * keys.heads * divide_up(sharing, own_heads) *
                        divide_up(quads, own_quads);
  const size_t splits = std::clamp<size_t>(wanted_attention_groups / groups, 1,
                                           std::min(most_attention_splits, layout_.table_length));

  const bool has_bias = node.inputs[Bias] != no_value;
  const std::vector<Word> shapes = {heads, node.shape[1], node.inputs[Sinks] != no_value};
  Kernel kernel("attention", shapes);
  kernel.set(4, {operation.mode, operation.scale, operation.window, operation.soft_cap,
                 node.inputs[Slopes] != no_value, has_bias ? source(node, Bias).shape[1] : 0,
                 operation.bias_origin, has_bias ? row_stride(node, Bias) : 0, own_heads,
                 own_tokens, own_quads});
  kernel.set(32, cache_constants(operation.keys)).set(38, cache_constants(operation.values));

  const Region attended = result(), sinks = input(node, Sinks);
  const Region partials = scratch(splits == 1 ? 0 : tokens * heads * splits * (quads + 1) * 4);
  // The length of the context is not known here, so the longest is assumed.
  const double work = static_cast<double>(elements(node)) * resources_.options.max_positions;
  add_groups(
      std::move(kernel), groups * splits,
      {batch(), attended, sinks, written(partials), input(node, Query),
       region_of(resources_.state.cache(operation.keys)),
       region_of(resources_.state.cache(operation.values)), input(node, Slopes), input(node, Bias)},
      {0, tokens, splits}, work);
  if (splits == 1) return;
  add_items({"merge_attention", shapes, 64}, tokens * heads * quads,
            {{}, attended, sinks, partials}, {tokens, splits});
}

void Lowering::add_history(const Node& node, int slot, bool convolves) {
  const size_t words = source(node, 0).width() * (node.element == Element::Float ? 1 : 2);
  const StateArray& slots = resources_.state.slot(slot);
  add_items({"history", {words, slots.bytes / 4 / words, slots.stride(), convolves}, 64},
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
               std::max<int64_t>(rates, 1), slots.stride()},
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
