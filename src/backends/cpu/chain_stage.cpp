// Takes each row through all the operations of a chain before the next row.
#include <algorithm>

#include "backends/cpu/stage.h"

namespace myna::cpu {
namespace {

std::string chain_name(const Graph& graph, const StageOutline& outline) {
  std::string name;
  for (const Buffer write : outline.writes) {
    const std::string_view part =
        write.is_quantized() ? "quantize" : operation_name(graph.nodes[write.value].operation);
    if (name.find(part) == std::string::npos) name.append(name.empty() ? "" : "+").append(part);
  }
  return name;
}

}  // namespace

Stage make_chain_stage(const StageContext& context, const StageOutline& outline) {
  std::vector<RowStep> steps;
  steps.reserve(outline.writes.size());
  for (const Buffer write : outline.writes) steps.push_back(make_row_step(context, write));
  const auto run = [steps, rows = outline.rows, &pool = context.machine.pool,
                    &frame = context.frame] {
    const int count = row_count(*frame.batch, rows);
    // Tokens that share a pane of transposed keys should go to one thread.
    const int unit = std::clamp(count / pool.size(), 1, pane_columns);
    pool.for_each(static_cast<int>(divide_up(count, unit)), [&](int item, int thread) {
      for (int row = item * unit; row < std::min((item + 1) * unit, count); ++row) {
        for (const RowStep& step : steps) step.run(row, thread);
      }
    });
    for (const RowStep& step : steps) {
      if (!step.finish) continue;
      pool.for_each(static_cast<int>(frame.batch->sequences.size()),
                    [&](int sequence, int) { step.finish(sequence); });
    }
  };
  return {chain_name(context.graph, outline), run};
}

}  // namespace myna::cpu
