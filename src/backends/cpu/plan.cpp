#include "backends/cpu/plan.h"

#include <algorithm>

#include "backends/cpu/drive/route_guesses.h"
#include "backends/cpu/stage.h"
#include "backends/reference/device.h"
#include "graph/rewrite.h"

namespace myna::cpu {
namespace {

Program rewritten_for_cpu(Program program, const PlanOptions& options) {
  for (Graph& graph : program.entries) {
    if (options.drive_cache_bytes > 0) add_route_guesses(graph);
    hoist_output_selection(graph);
    fuse_maps(graph);
  }
  reference::fold_constants(program);
  return program;
}

/// F32 caches ask for full precision, here as on a GPU.
Kernels kernels_for(const PlanOptions& options, Kernels kernels) {
  if (kernels.find_rounding_kernel != nullptr && options.key_type != TensorType::F32)
    kernels.find_matrix_kernel = kernels.find_rounding_kernel;
  return kernels;
}

Stage make_stage(const StageContext& context, const StageOutline& outline) {
  if (outline.kind == StageOutline::Kind::Chain) return make_chain_stage(context, outline);
  if (outline.kind == StageOutline::Kind::Products) return make_product_stage(context, outline);
  const ValueId value = outline.writes[0].value;
  const Node& node = context.graph.nodes[value];
  if (node.as<op::Experts>()) return make_experts_stage(context, value);
  if (node.as<op::Attention>()) return make_attention_stage(context, value);
  return node.as<op::DeltaRule>() ? make_delta_rule_stage(context, value)
                                  : make_scan_stage(context, value);
}

class CpuPlan final : public HostPlan {
 public:
  CpuPlan(const Program& program, const PlanOptions& options, const CompileOptions& target)
      : HostPlan(program, options),
        program_(rewritten_for_cpu(program, options)),
        options_(options),
        machine_(kernels_for(options, target.kernels), target.threads),
        weights_(program_, machine_, target.weight_budget, options.drive_cache_bytes) {
    for (int cache = 0; cache < std::ssize(program_.caches); ++cache) {
      caches_.emplace_back(program_, cache, options, state(), machine_.kernels);
    }
    compile_entries();
  }

  StepResults run(int entry, const Batch& batch) override {
    check_batch(program_, options_, entry, batch);
    frame_.batch = &batch;
    frame_.sequence_of.clear();
    frame_.first_token.clear();
    for (int index = 0; index < std::ssize(batch.sequences); ++index) {
      frame_.first_token.push_back(static_cast<int>(frame_.sequence_of.size()));
      frame_.sequence_of.insert(frame_.sequence_of.end(), batch.sequences[index].count, index);
    }
    for (const Stage& stage : entries_[entry].stages) timed(stage.name, stage.run);

    const Graph& graph = program_.entries[entry];
    StepResults results;
    for (size_t i = 0; i < graph.results.size(); ++i) {
      const Node& node = graph.nodes[graph.results[i]];
      results.values.emplace_back(entries_[entry].results[i],
                                  row_count(batch, node.rows) * node.width());
    }
    return results;
  }

 private:
  struct Entry {
    std::vector<Stage> stages;
    std::vector<const float*> results;
  };

  /// One runs at a time, so all have their values in the same memory.
  void compile_entries() {
    std::vector<std::vector<StageOutline>> outlines;
    std::vector<MemoryPlan> memories;
    size_t shared_bytes = 0, local_bytes = 0;
    for (const Graph& graph : program_.entries) {
      outlines.push_back(schedule(
          graph, [&](const Node& weight) { return weights_.matrix(weight).input_form(); }));
      memories.push_back(plan_memory(graph, outlines.back(), options_));
      shared_bytes = std::max(shared_bytes, memories.back().shared_bytes);
      local_bytes = std::max(local_bytes, memories.back().local_bytes);
    }
    // Whole pages keep one thread's prefetching out of another's memory.
    local_bytes = round_up(local_bytes, 4096);
    shared_ = PageBuffer(shared_bytes, PageBuffer::Pages::Huge);
    locals_ = PageBuffer(local_bytes * machine_.pool.size());
    for (size_t i = 0; i < outlines.size(); ++i)
      entries_.push_back(compile_entry(program_.entries[i], outlines[i], memories[i], local_bytes));
  }

  Entry compile_entry(const Graph& graph, std::span<const StageOutline> outlines,
                      const MemoryPlan& memory, size_t local_bytes) {
    Entry entry;
    const StageContext context{program_,       graph,       memory,   shared_.data(),
                               locals_.data(), local_bytes, machine_, weights_,
                               state(),        caches_,     frame_};
    for (const StageOutline& outline : outlines)
      entry.stages.push_back(make_stage(context, outline));
    for (const ValueId result : graph.results)
      entry.results.push_back(context.operand(Buffer{result}).row(0));
    return entry;
  }

  Program program_;
  PlanOptions options_;
  Machine machine_;
  Weights weights_;
  std::vector<CachePages> caches_;
  Frame frame_;
  PageBuffer shared_, locals_;
  std::vector<Entry> entries_;
};

}  // namespace

Operand StageContext::operand(Buffer buffer) const {
  if (buffer.value == no_value) return {};
  const Node& node = graph.nodes[buffer.value];
  if (node.as<op::Weight>() && !buffer.is_quantized()) {
    return {static_cast<std::byte*>(const_cast<void*>(weights.plain(node)))};
  }
  const Placement& place = memory.places[buffer.index()];
  if (place.local) return {locals + place.offset, 0, local_bytes};
  return {shared + place.offset, place.row_bytes};
}

std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options,
                              const CompileOptions& target) {
  return std::make_unique<CpuPlan>(program, options, target);
}

}  // namespace myna::cpu
