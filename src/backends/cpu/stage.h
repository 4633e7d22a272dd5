// Stages are closures, made once from the graph, that a step calls in order.
#pragma once

#include <functional>

#include "backends/cpu/cache_pages.h"
#include "backends/cpu/memory_plan.h"
#include "backends/cpu/weights.h"

namespace myna::cpu {

/// What changes from step to step.
struct Frame {
  const Batch* batch = nullptr;
  std::vector<int> sequence_of;  ///< For each token.
  std::vector<int> first_token;  ///< For each sequence.

  const SequenceStep& sequence(int token) const { return batch->sequences[sequence_of[token]]; }
  /// How many tokens of its sequence come before it in this step.
  int earlier_tokens(int token) const { return token - first_token[sequence_of[token]]; }
  int position(int token) const { return sequence(token).position + earlier_tokens(token); }
};

/// Where the rows of a buffer are. Null for an input that was left out.
struct Operand {
  std::byte* data = nullptr;
  size_t row_bytes = 0;
  size_t thread_bytes = 0;  ///< Not 0 for a buffer of which each thread has its own.

  template <class T = float>
  T* row(int64_t index, int thread = 0) const {
    return reinterpret_cast<T*>(data + index * row_bytes + thread * thread_bytes);
  }
  int64_t float_stride() const { return static_cast<int64_t>(row_bytes / sizeof(float)); }
};

/// What stages are made from. All that it refers to outlives them, except `graph` and `memory`.
struct StageContext {
  const Program& program;
  const Graph& graph;
  const MemoryPlan& memory;
  std::byte* shared;
  std::byte* locals;
  size_t local_bytes;  ///< For each thread.
  Machine& machine;
  Weights& weights;
  const HostState& state;
  const std::vector<CachePages>& caches;
  const Frame& frame;

  const Node& input(const Node& node, int number) const { return graph.nodes[node.inputs[number]]; }
  Operand operand(Buffer buffer) const;
  Operand operand(const Node& node, int number) const {
    return operand(Buffer{node.inputs[number]});
  }
};

struct Stage {
  std::string name;
  std::function<void()> run;
};

/// One operation of a chain.
struct RowStep {
  std::function<void(int row, int thread)> run;
  /// If set, runs for each sequence once all rows are done.
  std::function<void(int sequence)> finish;
};

RowStep make_row_step(const StageContext& context, Buffer buffer);
/// For the operations that read or write state.
RowStep make_state_step(const StageContext& context, ValueId value);

Stage make_chain_stage(const StageContext& context, const StageOutline& outline);
Stage make_product_stage(const StageContext& context, const StageOutline& outline);
Stage make_experts_stage(const StageContext& context, ValueId value);
Stage make_attention_stage(const StageContext& context, ValueId value);
Stage make_delta_rule_stage(const StageContext& context, ValueId value);
Stage make_scan_stage(const StageContext& context, ValueId value);

}  // namespace myna::cpu
