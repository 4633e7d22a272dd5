// The order of the steps, and the memory of the values between them.
#include "backends/vulkan/lowering.h"

#include <algorithm>

#include "base/error.h"
#include "graph/checks.h"
#include "graph/rewrite.h"

namespace myna::vulkan {
namespace {

/// Up to here no memory is reused, since reuse orders steps that could have run together.
constexpr size_t tokens_without_reuse = 4;

bool is_plain_sum(const Node& node) {
  const auto* map = node.as<op::Map>();
  if (map == nullptr || node.inputs.size() != 2 || map->expression.size() != 3) return false;
  const Expression& terms = map->expression;
  return terms[0].function == Function::Argument && terms[1].function == Function::Argument &&
         terms[0].operands[0] != terms[1].operands[0] && terms[2].function == Function::Add &&
         terms[2].operands[0] != terms[2].operands[1];
}

size_t value_bytes(const Node& node, size_t rows) {
  return rows * node.width() * (node.element == Element::Float ? sizeof(float) : sizeof(int64_t));
}

}  // namespace

Lowered lower(const Resources& resources, const Graph& graph, const BatchCounts& counts,
              Place workspace) {
  return Lowering(resources, graph, counts, workspace).run();
}

Lowering::Lowering(const Resources& resources, const Graph& graph, const BatchCounts& counts,
                   Place workspace)
    : resources_(resources),
      graph_(graph),
      nodes_(graph.nodes),
      counts_(counts),
      layout_(counts, resources.options),
      workspace_(workspace),
      lowered_{.workspace_bytes = round_up(layout_.size, 256)},
      values_(nodes_.size()),
      last_uses_(nodes_.size()),
      added_at_(nodes_.size(), no_value) {}

Lowered Lowering::run() && {
  find_last_uses();
  for (; current_ < std::ssize(nodes_); ++current_) {
    if (added_at_[current_] != no_value) continue;
    const Node& node = nodes_[current_];
    std::visit([&](const auto& operation) { lower(operation, node); }, node.operation);
  }
  for (const ValueId value : graph_.results) lowered_.results.push_back(values_[value].place);
  std::stable_sort(lowered_.steps.begin(), lowered_.steps.end(),
                   [](const Step& a, const Step& b) { return a.wave < b.wave; });
  return std::move(lowered_);
}

ValueId Lowering::product_added_by(const Node& node, const std::vector<int>& uses) const {
  if (!is_plain_sum(node)) return no_value;
  ValueId product = no_value;
  for (const ValueId value : node.inputs) {
    const Node& term = nodes_[value];
    if (term.rows != node.rows || term.width() != node.width()) return no_value;
    if (uses[value] == 1 && (term.as<op::Linear>() || term.as<op::Experts>())) {
      product = std::max(product, value);
    }
  }
  return product;
}

void Lowering::find_last_uses() {
  const std::vector<int> uses = count_uses(graph_);
  for (ValueId user = 0; user < std::ssize(nodes_); ++user) {
    const auto use_inputs_of = [&](ValueId value) {
      for (const ValueId used : nodes_[value].inputs) {
        if (used != no_value) last_uses_[used] = user;
      }
    };
    last_uses_[user] = user;
    use_inputs_of(user);
    if (const ValueId product = product_added_by(nodes_[user], uses); product != no_value) {
      added_at_[product] = user;
      use_inputs_of(product);
    }
  }
  for (const ValueId value : graph_.results) last_uses_[value] = static_cast<int>(nodes_.size());
}

Region Lowering::allocate(size_t bytes, ValueId until) {
  bytes = round_up(std::max<size_t>(bytes, 1), 256);
  // Shaders count elements in signed words.
  if (bytes >= size_t{1} << 32) {
    fail(ErrorKind::Unsupported,
         "a batch of {} tokens needs a value of {} MiB: lower --ubatch-size", counts_.tokens,
         bytes >> 20);
  }
  for (size_t i = 0; counts_.tokens > tokens_without_reuse && i < blocks_.size(); ++i) {
    Block& block = blocks_[i];
    if (block.busy_until >= current_ || block.bytes < bytes || block.bytes > 2 * bytes) continue;
    block.busy_until = until;
    return block.region;
  }
  const Place place = workspace_ + lowered_.workspace_bytes;
  lowered_.workspace_bytes += bytes;
  return blocks_.emplace_back(Block{{place, place.address}, bytes, until}).region;
}

Region Lowering::result() {
  const Node& node = nodes_[current_];
  values_[current_] = allocate(value_bytes(node, rows(node)), last_uses_[current_]);
  return written(values_[current_]);
}

void Lowering::alias(Region region) {
  values_[current_] = region;
  const auto block = std::find_if(blocks_.rbegin(), blocks_.rend(), [&](const Block& candidate) {
    return candidate.region.owner == region.owner;
  });
  if (block != blocks_.rend())
    block->busy_until = std::max(block->busy_until, last_uses_[current_]);
}

Region Lowering::input(const Node& node, int number) {
  if (node.inputs[number] == no_value) return {};
  const auto* weight = source(node, number).as<op::Weight>();
  return weight ? Region{resources_.weights.plain(weight->index)} : values_[node.inputs[number]];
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
                          const std::vector<Word>& counts, double work) {
  if (groups == 0) return;
  Step step{std::move(kernel), {.group_count = static_cast<uint32_t>(groups)}, 0, work};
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
