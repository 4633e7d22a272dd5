#include "backends/cpu/memory_plan.h"

#include <algorithm>

#include "backends/cpu/machine.h"

namespace myna::cpu {
namespace {

/// Hands out the lowest gap that fits, so that few pages are ever touched.
class Allocator {
 public:
  size_t take(size_t bytes, size_t last_use) {
    bytes = round_up(bytes, 64);
    size_t offset = 0;
    auto next = taken_.begin();
    for (; next != taken_.end() && next->offset - offset < bytes; ++next)
      offset = next->offset + next->bytes;
    taken_.insert(next, {offset, bytes, last_use});
    peak_ = std::max(peak_, offset + bytes);
    return offset;
  }

  void free_after(size_t stage) {
    std::erase_if(taken_, [&](const Range& range) { return range.last_use <= stage; });
  }

  size_t peak() const { return peak_; }

 private:
  struct Range {
    size_t offset, bytes, last_use;
  };
  std::vector<Range> taken_;
  size_t peak_ = 0;
};

/// The last stage that reads each buffer, directly or through views.
std::vector<size_t> find_last_uses(const Graph& graph, std::span<const StageOutline> stages) {
  std::vector<size_t> last_uses(input_form_count * graph.nodes.size());
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (const Buffer write : stages[stage].writes) last_uses[write.index()] = stage;
    for (Buffer read : stages[stage].reads) {
      while (!read.is_quantized() && alias_offset(graph, read.value))
        read.value = graph.nodes[read.value].inputs[0];
      last_uses[read.index()] = stage;
    }
  }
  for (const ValueId result : graph.results) last_uses[Buffer{result}.index()] = stages.size();
  return last_uses;
}

}  // namespace

size_t element_bytes(const Node& node) {
  return node.element == Element::Float ? sizeof(float) : sizeof(int64_t);
}

MemoryPlan plan_memory(const Graph& graph, std::span<const StageOutline> stages,
                       const PlanOptions& options) {
  const std::vector<size_t> last_uses = find_last_uses(graph, stages);
  MemoryPlan plan{std::vector<Placement>(last_uses.size())};
  Allocator shared;
  Allocator local;
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    const Rows rows = stages[stage].rows;
    for (const Buffer write : stages[stage].writes) {
      const Node& node = graph.nodes[write.value];
      const size_t bytes = write.is_quantized() ? input_bytes(write.form, node.width())
                                                : node.width() * element_bytes(node);
      const size_t last_use = last_uses[write.index()];
      Placement& place = plan.places[write.index()];
      if (stages[stage].kind == StageOutline::Kind::Chain && last_use == stage) {
        place = {.local = true, .offset = local.take(bytes, last_use)};
      } else if (rows == Rows::None) {
        place = {.offset = shared.take(bytes, last_use)};
      } else {
        const size_t count = rows == Rows::Tokens ? options.max_tokens : options.max_outputs;
        place = {.offset = shared.take(bytes * count, last_use), .row_bytes = bytes};
      }
    }
    shared.free_after(stage);
    local.free_after(stage);
  }
  for (ValueId value = 0; value < std::ssize(graph.nodes); ++value) {
    if (const auto offset = alias_offset(graph, value)) {
      Placement& place = plan.places[Buffer{value}.index()];
      place = plan.places[Buffer{graph.nodes[value].inputs[0]}.index()];
      place.offset += *offset * element_bytes(graph.nodes[value]);
    }
  }
  plan.shared_bytes = shared.peak();
  plan.local_bytes = local.peak();
  return plan;
}

}  // namespace myna::cpu
