// Attention: on cooperative matrices where the device and the cache allow, else in 32-bit floats.
#include <algorithm>
#include <bit>

#include "backends/vulkan/lowering.h"
#include "base/error.h"

namespace myna::vulkan {
namespace {

/// Enough groups of attention to keep a large card busy.
constexpr size_t wanted_attention_groups = 256;
constexpr size_t most_attention_splits = 32;

/// What one group takes.
struct AttentionGroup {
  bool is_cooperative;
  size_t threads;
  size_t queries;
  size_t value_quads;
  size_t round_keys;
};

AttentionGroup general_group(const Hardware& hardware, int key_size, size_t quads) {
  const size_t own_quads = std::min<size_t>(std::bit_ceil(quads), 256);
  const size_t bytes_each = (round_up(key_size, 4) + 67) * sizeof(float);
  const size_t fitting = hardware.shared_bytes() / bytes_each / 4 * 4;
  if (fitting == 0) {
    fail(ErrorKind::Unsupported, "heads of {} values exceed the Vulkan device's shared memory",
         key_size);
  }
  // A thread should not keep more than 8 quads of sums.
  const size_t queries = std::min({fitting, size_t{32}, size_t{8} * 256 / own_quads});
  return {false, 256, queries, own_quads, page_tokens};
}

/// Nothing for heads whose queries would not fit the registers, or keys the shared memory.
std::optional<AttentionGroup> cooperative_group(const Hardware& hardware, int key_size,
                                                size_t quads, bool has_many_queries) {
  if (!hardware.matrices || key_size > 256) return std::nullopt;
  // The shader is wrong on lavapipe's matrices of 8, so it keeps to the shape on which it passes.
  const MatrixShape& shape = *hardware.matrices;
  if (shape.m != 16 || shape.n != 16 || shape.k != 16 || hardware.lanes != 32) return std::nullopt;
  constexpr size_t keys = 32, octet_bytes = 16, tray_octets = 9;
  const size_t own_quads = round_up(divide_up(quads, divide_up(quads, 32)), 8);
  const size_t each = shape.m;
  const size_t key_octets = keys * (round_up(key_size, 16) / 8 + own_quads / 2 + 2);
  for (size_t subgroups = has_many_queries ? 8 : 4; subgroups >= 2; subgroups /= 2) {
    if ((key_octets + subgroups * each * tray_octets) * octet_bytes <= hardware.shared_bytes()) {
      return AttentionGroup{true, subgroups * hardware.lanes, subgroups * each, own_quads, keys};
    }
  }
  return std::nullopt;
}

/// F32 caches ask for F32 arithmetic, and BF16 may lie beyond the range of F16.
bool holds_halves(TensorType cache) {
  return cache != TensorType::F32 && cache != TensorType::BF16;
}

}  // namespace

void Lowering::lower(const op::Attention& operation, const Node& node) {
  using enum op::Attention::Inputs;
  const Hardware& hardware = resources_.context.hardware();
  const PlanOptions& options = resources_.options;
  const Cache& keys = resources_.program.caches[operation.keys];
  const size_t heads = node.shape[0], sharing = heads / keys.heads, tokens = counts_.tokens;
  const size_t quads = divide_up(node.shape[1], 4), sequences = counts_.sequences;
  std::optional<AttentionGroup> cooperative;
  if (holds_halves(cache_type(keys, options)) &&
      holds_halves(cache_type(resources_.program.caches[operation.values], options))) {
    cooperative =
        cooperative_group(hardware, keys.size, quads, tokens * sharing >= 128 * sequences);
  }
  const AttentionGroup group =
      cooperative ? *cooperative : general_group(hardware, keys.size, quads);

  const size_t own_heads = divide_up(sharing, divide_up(sharing, group.queries));
  const bool joins_tokens = tokens >= (group.is_cooperative ? sequences + 1 : 4 * sequences);
  const size_t own_tokens = joins_tokens ? group.queries / own_heads : 1;
  const size_t blocks = own_tokens == 1 ? tokens : divide_up(tokens, own_tokens) + sequences - 1;
  const size_t groups =
      blocks * keys.heads * divide_up(sharing, own_heads) * divide_up(quads, group.value_quads);
  // The length of the context is not known here, so the longest is assumed.
  const size_t most_keys =
      operation.window > 0 ? std::min<size_t>(options.max_positions, size_t{2} * operation.window)
                           : options.max_positions;
  const size_t splits = std::bit_floor(
      std::clamp<size_t>(wanted_attention_groups / groups, 1,
                         std::min(most_attention_splits, divide_up(most_keys, group.round_keys))));

  const bool has_bias = node.inputs[Bias] != no_value;
  const std::vector<Word> shapes = {heads, node.shape[1], node.inputs[Sinks] != no_value};
  Kernel kernel(group.is_cooperative ? "cooperative_attention" : "attention", shapes,
                group.threads);
  kernel.set(4, {operation.mode, operation.scale, operation.window, operation.soft_cap,
                 node.inputs[Slopes] != no_value, has_bias ? source(node, Bias).shape[1] : 0,
                 operation.bias_origin, has_bias ? row_stride(node, Bias) : 0, own_heads,
                 own_tokens, group.value_quads, splits});
  kernel.set(32, cache_constants(operation.keys)).set(39, cache_constants(operation.values));
  if (group.is_cooperative) set_matrices(kernel, hardware);

  const Region attended = result(), sinks = input(node, Sinks);
  const Region partials = scratch(splits == 1 ? 0 : tokens * heads * splits * (quads + 1) * 4);
  const double work = 2.0 * static_cast<double>(elements(node) * most_keys);
  add_groups(
      std::move(kernel), groups * splits,
      {batch(), attended, sinks, written(partials), input(node, Query),
       region_of(resources_.state.cache(operation.keys)),
       region_of(resources_.state.cache(operation.values)), input(node, Slopes), input(node, Bias)},
      {0, groups * splits, sequences}, group.is_cooperative ? work / cooperative_speedup : work);
  if (splits == 1) return;
  add_groups(Kernel("merge_attention", shapes, 32 * std::min<size_t>(splits, 8)).set(15, {splits}),
             tokens * heads * divide_up(quads, 32), {{}, attended, sinks, partials});
}

}  // namespace myna::vulkan
