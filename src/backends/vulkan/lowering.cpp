// The order of the steps, and the memory of the values between them.
#include "backends/vulkan/lowering.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "graph/checks.h"

namespace myna::vulkan {
namespace {

/// Up to here no memory is reused, since reuse orders steps that could have run together.
constexpr size_t tokens_without_reuse = 4;

size_t value_bytes(const Node& node, size_t rows) {
  return rows * node.width() * (node.element == Element::Float ? sizeof(float) : sizeof(int64_t));
}

}  // namespace

void set_matrices(Kernel& kernel, const Hardware& hardware) {
  const MatrixShape shape = hardware.matrices.value_or(MatrixShape{});
  kernel.set(28, {shape.m, shape.n, shape.k}).fix_lanes(hardware.lanes);
}

Lowered lower(const Resources& resources, const Graph& graph, const BatchCounts& counts,
              std::span<const Place> workspace) {
  return Lowering(resources, graph, counts, workspace).run();
}

Lowering::Lowering(const Resources& resources, const Graph& graph, const BatchCounts& counts,
                   std::span<const Place> workspace)
    : resources_(resources),
      graph_(graph),
      nodes_(graph.nodes),
      counts_(counts),
      layout_(counts, resources.options),
      workspace_(workspace),
      fusion_(graph),
      lowered_{.workspace_bytes = {round_up(layout_.size, 256)}},
      values_(nodes_.size()) {}

Lowered Lowering::run() && {
  for (; current_ < std::ssize(nodes_); ++current_) {
    if (!fusion_.is_deferred(current_)) emit(current_);
  }
  for (const ValueId value : graph_.results)
    lowered_.results.push_back(values_[value].value_or(Region{}).place);
  if (counts_.candidates > 0) lowered_.results[0] = add_candidates(nodes_[graph_.results[0]]);
  std::stable_sort(lowered_.steps.begin(), lowered_.steps.end(),
                   [](const Step& a, const Step& b) { return a.wave < b.wave; });
  return std::move(lowered_);
}

void Lowering::emit(ValueId value) {
  const ValueId outer = std::exchange(emitted_, value);
  const Node& node = nodes_[value];
  std::visit([&](const auto& operation) { lower(operation, node); }, node.operation);
  emitted_ = outer;
}

Region Lowering::allocate(size_t bytes, ValueId until) {
  bytes = round_up(std::max<size_t>(bytes, 1), 256);
  const size_t largest = resources_.context.hardware().largest_allocation;
  // Shaders count elements in signed words.
  if (bytes >= size_t{1} << 32 || bytes > largest) {
    fail(ErrorKind::Unsupported,
         "a batch of {} tokens needs a value of {} MiB, more than the Vulkan device holds in one "
         "piece: lower --ubatch-size",
         counts_.tokens, divide_up(bytes, 1 << 20));
  }
  for (size_t i = 0; counts_.tokens > tokens_without_reuse && i < blocks_.size(); ++i) {
    Block& block = blocks_[i];
    if (block.busy_until >= current_ || block.bytes < bytes || block.bytes > 2 * bytes) continue;
    block.busy_until = until;
    return block.region;
  }
  std::vector<size_t>& taken = lowered_.workspace_bytes;
  if (taken.back() + bytes > largest) taken.push_back(0);
  const Place start = taken.size() <= workspace_.size() ? workspace_[taken.size() - 1] : Place{};
  const Place place = start + std::exchange(taken.back(), taken.back() + bytes);
  // The owners of state are addresses, which are even.
  return blocks_.emplace_back(Block{{place, 2 * blocks_.size() + 1}, bytes, until}).region;
}

Region Lowering::result_for(ValueId value) {
  const Node& node = nodes_[value];
  return written(
      values_[value].emplace(allocate(value_bytes(node, rows(node)), fusion_.last_use(value))));
}

void Lowering::alias(Region region) {
  values_[emitted_] = region;
  const auto block = std::find_if(blocks_.rbegin(), blocks_.rend(), [&](const Block& candidate) {
    return candidate.region.owner == region.owner;
  });
  if (block != blocks_.rend())
    block->busy_until = std::max(block->busy_until, fusion_.last_use(emitted_));
}

Region Lowering::input(const Node& node, int number) {
  if (node.inputs[number] == no_value) return {};
  if (const auto* weight = source(node, number).as<op::Weight>()) {
    return {resources_.weights.plain(weight->index)};
  }
  const std::optional<Region>& value = values_[node.inputs[number]];
  if (!value) emit(node.inputs[number]);
  return value.value_or(Region{});
}

Region Lowering::input_rows(const Node& node, int number) {
  const Node& given = source(node, number);
  if (given.rows != Rows::None) return input(node, number);
  const Region repeated = allocate(value_bytes(given, rows(node)), current_);
  const Shape strides = contiguous_strides(given.shape);
  add_copy(given, rows(node), {written(repeated), strides, given.width()},
           {input(node, number), strides, 0});
  return repeated;
}

int64_t Lowering::row_stride(const Node& node, int number) const {
  return source(node, number).rows == Rows::None ? 0 : source(node, number).width();
}

const Matrix& Lowering::matrix(const Node& node, int number) {
  return resources_.weights.matrix(source(node, number).as<op::Weight>()->index);
}

void Lowering::add_groups(Kernel kernel, size_t groups, const std::vector<Region>& regions,
                          const std::vector<Word>& counts, double work, std::string detail) {
  if (groups == 0) return;
  Step step{std::move(kernel), {}, groups, 0, work, std::move(detail)};
  for (size_t i = 0; i < counts.size(); ++i) step.arguments.counts.at(i) = counts[i].bits;
  for (size_t i = 0; i < regions.size(); ++i) {
    step.arguments.buffers.at(i) = regions[i].place.address;
    const LastWaves& last = last_waves_[regions[i].owner];
    step.wave = std::max({step.wave, last.written + 1, regions[i].is_written ? last.read + 1 : 0});
  }
  for (const Region& region : regions) {
    LastWaves& last = last_waves_[region.owner];
    int& wave = region.is_written ? last.written : last.read;
    wave = std::max(wave, step.wave);
  }
  lowered_.steps.push_back(std::move(step));
}

void Lowering::add_items(Kernel kernel, size_t items, const std::vector<Region>& regions,
                         std::vector<Word> counts) {
  counts.insert(counts.begin(), items);
  const size_t groups = divide_up(items, kernel.threads());
  add_groups(std::move(kernel), groups, regions, counts);
}

}  // namespace myna::vulkan
