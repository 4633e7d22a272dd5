#include "engine/decisions/head.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "engine/state/state_store.h"

namespace myna {
namespace {

struct HeadEntryNeeds {
  int64_t given_width = 0;  ///< 0 if it takes tokens.
  bool writes_source = false;
  bool writes_own = false;
};

HeadEntryNeeds needs_of_head_entry(const Program& program, const Graph& graph) {
  HeadEntryNeeds needs;
  for (const Node& node : graph.nodes) {
    const auto* lookup = node.as<op::Lookup>();
    if (lookup && lookup->takes_embeddings) needs.given_width = node.width();
    if (const auto* write = node.as<op::CacheWrite>()) {
      const Timeline timeline = program.pools[program.caches[write->cache].pool].timeline;
      (timeline == Timeline::Source ? needs.writes_source : needs.writes_own) = true;
    }
  }
  return needs;
}

PlanOptions head_limits(const DecisionModel& model, const PlanOptions& backbone) {
  const int longest = model.longest_prompt > 0
                          ? std::min(model.longest_prompt, backbone.max_positions)
                          : backbone.max_positions;
  PlanOptions limits{.max_tokens = model.head_rows > 0 ? std::min(model.head_rows, longest)
                                                       : std::min(backbone.max_tokens, longest),
                     .max_positions = longest};
  // A head's sizes need not suit the blocks of a quantized cache.
  if (backbone.key_type == TensorType::F32) limits.key_type = TensorType::F32;
  if (backbone.value_type == TensorType::F32) limits.value_type = TensorType::F32;
  for (const PagePool& pool : model.head.pools) {
    limits.pages.push_back(
        pages_for(pool.timeline == Timeline::Source ? longest : limits.max_tokens));
  }
  return limits;
}

}  // namespace

DecisionHead::DecisionHead(const DecisionModel& model, Device& device, const PlanOptions& backbone)
    : program_(model.head),
      limits_(head_limits(model, backbone)),
      pages_(pages_for(limits_.max_positions)),
      plan_(device.compile(program_, limits_)) {
  require(program_.slots.empty(), "a decision head cannot have recurrent state");
  std::iota(pages_.begin(), pages_.end(), 0);
}

std::vector<decisions::Matrix> DecisionHead::run(const std::string& entry,
                                                 std::span<const Token> tokens,
                                                 const decisions::Matrix& rows) {
  const int index = program_.find_entry(entry);
  require(index >= 0, "the decision head has no entry point '{}'", entry);
  const Graph& graph = program_.entries[index];
  const HeadEntryNeeds needs = needs_of_head_entry(program_, graph);
  require(std::cmp_equal(rows.width, needs.given_width) && tokens.empty() != rows.values.empty(),
          "the entry point '{}' takes rows of {} numbers, not {}", entry, needs.given_width,
          rows.width);
  const int count =
      static_cast<int>(tokens.empty() ? rows.values.size() / rows.width : tokens.size());
  require(!needs.writes_own || count <= limits_.max_tokens,
          "the decision head reads at most {} rows at once, not {}", limits_.max_tokens, count);

  std::vector<decisions::Matrix> results;
  for (const ValueId result : graph.results) {
    results.push_back({.width = static_cast<size_t>(graph.nodes[result].width())});
  }
  for (int done = 0; done < count; done += limits_.max_tokens) {
    const int size = std::min(count - done, limits_.max_tokens);
    Batch batch{.sequences = {{.position = needs.writes_source ? done : 0,
                               .count = size,
                               .source_length = source_length_}},
                .embeddings = std::span(rows.values).subspan(done * rows.width, size * rows.width)};
    batch.sequences[0].pages.assign(program_.pools.size(), pages_);
    for (int i = 0; i < size; ++i)
      batch.tokens.push_back(tokens.empty() ? -1 - i : tokens[done + i]);
    const StepResults step = plan_->run(index, batch);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i].values.insert(results[i].values.end(), step.values[i].begin(),
                               step.values[i].end());
    }
  }
  if (needs.writes_source) source_length_ = count;
  return results;
}

std::unique_ptr<DecisionHead> compile_decision_head(const Model& model, Device& device,
                                                    const PlanOptions& backbone) {
  if (!model.decisions || model.decisions->head.entries.empty()) return nullptr;
  return std::make_unique<DecisionHead>(*model.decisions, device, backbone);
}

}  // namespace myna
