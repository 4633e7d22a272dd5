#include "engine/plan_sizing.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "engine/loaded_model.h"
#include "engine/state/state_store.h"

namespace myna {
namespace {

constexpr int most_context = 1 << 26;
constexpr int most_sequences = 4096;
constexpr int most_batch_tokens = 1 << 16;
/// Where memory is short, this much context is still worth trying.
constexpr int least_default_context = 4096;
/// Logits beyond those of one row for each sequence. Prompts are scored in pieces of this size.
constexpr size_t scoring_bytes = size_t{48} << 20;
constexpr size_t working_bytes = size_t{512} << 20;

/// Sets the pages for `tokens` in all, and gives their bytes.
size_t size_pools(const Program& program, int64_t tokens, int snapshots, PlanOptions& plan) {
  // Each sequence may leave most of its last page empty, and may have to copy a shared one.
  const int64_t all_pages = pages_for(tokens) + 2 * plan.max_sequences;
  plan.pages.clear();
  size_t bytes = 0;
  for (const PagePool& pool : program.pools) {
    int64_t pages = all_pages;
    if (pool.timeline == Timeline::Source) {
      pages = int64_t{pages_for(plan.max_tokens)} * plan.max_sequences;
    } else if (pool.window > 0) {
      const int64_t windows = plan.max_sequences + std::min(snapshots, 16);
      pages = std::min(pages, windows * (pages_for(pool.window) + 2) + pages_for(plan.max_tokens));
    }
    bytes += pages * page_bytes(program, static_cast<int>(plan.pages.size()), plan);
    plan.pages.push_back(static_cast<int>(pages));
  }
  return bytes;
}

/// The most tokens from `least` to `most` whose pages fit the budget, or else `least`.
int tokens_within(const Program& program, PlanSize size, int least, int most, size_t budget) {
  while (least < most) {
    const int middle = most - (most - least) / 2;
    if (size_pools(program, middle, size.snapshots, size.plan) <= budget) {
      least = middle;
    } else {
      most = middle - 1;
    }
  }
  return least;
}

void check_engine_options(const EngineOptions& options) {
  require(options.context_length >= 0 && options.context_length <= most_context,
          "the context (-c) is {} tokens; the limit is {}", options.context_length, most_context);
  require(options.max_sequences >= 1 && options.max_sequences <= most_sequences,
          "the parallel sequences (-np) must be from 1 to {}, not {}", most_sequences,
          options.max_sequences);
  require(options.batch_tokens >= 1 && options.batch_tokens <= most_batch_tokens,
          "the batch (-ub) must be from 1 to {} tokens, not {}", most_batch_tokens,
          options.batch_tokens);
}

size_t less(size_t bytes, size_t taken) { return bytes - std::min(bytes, taken); }

}  // namespace

PlanSize size_plan(const Model& model, const EngineOptions& options, size_t free_bytes) {
  check_engine_options(options);
  const Program& program = model.program;
  PlanSize size;
  PlanOptions& plan = size.plan;
  plan.key_type = options.key_type;
  plan.value_type = options.value_type;
  plan.max_sequences = options.max_sequences;
  plan.max_tokens = std::max(options.batch_tokens, options.max_sequences);
  const size_t scored_rows = scoring_bytes / (sizeof(float) * std::max(model.vocabulary_size, 1));
  plan.max_outputs = static_cast<int>(std::clamp<size_t>(
      scored_rows, std::min(plan.max_sequences + 1, plan.max_tokens), plan.max_tokens));

  size_t budget = less(free_bytes, weight_totals(program).bytes + working_bytes);
  size.snapshots = options.prefix_cache_bytes > 0 ? std::max(options.max_snapshots, 0) : 0;
  if (const size_t bytes = slot_bytes(program); bytes > 0) {
    const size_t affordable = std::min(options.prefix_cache_bytes, budget / 4) / bytes;
    size.snapshots = static_cast<int>(std::min<size_t>(size.snapshots, affordable));
    plan.slots = plan.max_sequences * (options.speculation.enabled() ? 2 : 1) + size.snapshots;
    budget = less(budget, plan.slots * bytes);
  }

  const int trained = model.context_length > 0 ? std::min(model.context_length, most_context)
                                               : least_default_context;
  int tokens = options.context_length;
  if (tokens > 0) {
    plan.max_positions = model.context_is_fixed ? std::min(tokens, trained) : tokens;
    if (tokens / plan.max_sequences > trained) {
      log(LogLevel::Warning, "the model {} {} tokens, fewer than -c {}",
          model.context_is_fixed ? "can read at most" : "was trained for", trained, tokens);
    }
  } else {
    // One long sequence may take most of the memory; room for more of them, only half.
    plan.max_positions = tokens_within(program, size, std::min(trained, least_default_context),
                                       trained, budget / 5 * 4);
    const int64_t wanted = int64_t{plan.max_positions} * plan.max_sequences;
    tokens = tokens_within(program, size, plan.max_positions,
                           static_cast<int>(std::min<int64_t>(wanted, most_context)), budget / 2);
    if (plan.max_positions < trained) {
      log(LogLevel::Info, "free memory limits the context to {} of the model's {} tokens",
          plan.max_positions, trained);
    }
  }
  if (const size_t bytes = size_pools(program, tokens, size.snapshots, plan); bytes > budget) {
    log(LogLevel::Warning,
        "a context of {} tokens takes {} MiB when full, and about {} MiB is free", tokens,
        bytes >> 20, budget >> 20);
  }
  return size;
}

}  // namespace myna
