#include "engine/plan_sizing.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "engine/loaded_model.h"
#include "engine/state/state_store.h"
#include "engine/working_memory.h"

namespace myna {
namespace {

constexpr int most_context = 1 << 26;
constexpr int most_sequences = 4096;
constexpr int most_batch_tokens = 1 << 16;
/// Where free memory is short, this much context is still worth trying.
constexpr int least_default_context = 4096;
constexpr int least_limited_context = 128;
/// Logits beyond those of one row for each sequence. Prompts are scored in pieces of this size.
constexpr size_t scoring_bytes = size_t{48} << 20;
/// The longest text that a model reads in one step, unless the options ask for more.
constexpr int most_tokens_at_once = 8192;
/// Of the free memory, this is left for working values and for other programs.
constexpr size_t spare_bytes = size_t{512} << 20;

size_t less(size_t bytes, size_t taken) { return bytes - std::min(bytes, taken); }

void check_engine_options(const EngineOptions& options) {
  require(options.context_length >= 0 && options.context_length <= most_context,
          "the context (-c) is {} tokens; the limit is {}", options.context_length, most_context);
  require(options.max_sequences >= 1 && options.max_sequences <= most_sequences,
          "the parallel sequences (-np) must be from 1 to {}, not {}", most_sequences,
          options.max_sequences);
  require(options.batch_tokens >= 1 && options.batch_tokens <= most_batch_tokens,
          "the batch (-ub) must be from 1 to {} tokens, not {}", most_batch_tokens,
          options.batch_tokens);
  const SpeculationOptions& drafts = options.speculation;
  require(!drafts.enabled() || drafts.min_draft_tokens <= drafts.max_draft_tokens,
          "--spec-draft-n-min is {}, which is more than --spec-draft-n-max",
          drafts.min_draft_tokens);
  require(options.cache_folder.empty() || options.prefix_cache_bytes > 0,
          "--cache-dir saves the prefix cache, which --cache-ram 0 turns off");
}

class PlanSizer {
 public:
  PlanSizer(const Model& model, const EngineOptions& options, size_t free_bytes)
      : model_(model),
        options_(options),
        is_limited_(options.memory_limit > 0),
        trained_(model.context_length > 0 ? std::min(model.context_length, most_context)
                                          : least_default_context),
        weight_bytes_(weight_totals(model.program).bytes),
        budget_(less(free_bytes, weight_bytes_ + spare_bytes)) {}

  PlanSize size() {
    size_steps();
    size_.working_bytes = estimate_working_bytes(model_, size_.plan);
    if (is_limited_) budget_ = less(options_.memory_limit, weight_bytes_ + size_.working_bytes);
    const size_t slots = size_slots();
    budget_ = less(budget_, slots);
    const int tokens = options_.context_length > 0 ? obey_context() : choose_context();
    const size_t pages = size_pools(tokens);
    size_.state_bytes = slots + pages;
    check_fit(tokens, pages);
    return size_;
  }

 private:
  void size_steps() {
    PlanOptions& plan = size_.plan;
    plan.key_type = options_.key_type;
    plan.value_type = options_.value_type;
    plan.max_sequences = options_.max_sequences;
    plan.max_tokens = std::max(options_.batch_tokens, options_.max_sequences);
    if (reads_at_once(model_)) {
      const bool is_chosen = options_.context_length > 0 && !model_.context_is_fixed;
      const int longest = is_chosen ? options_.context_length : trained_;
      plan.max_tokens = std::max(plan.max_tokens, std::min(longest, most_tokens_at_once));
    }
    const size_t bytes =
        is_limited_ ? std::min(scoring_bytes, options_.memory_limit / 128) : scoring_bytes;
    const size_t scored_rows = bytes / (sizeof(float) * std::max(model_.vocabulary_size, 1));
    const int least = std::min(plan.max_sequences + 1, plan.max_tokens);
    plan.max_outputs =
        model_.embedder ? plan.max_tokens
                        : static_cast<int>(std::clamp<size_t>(scored_rows, least, plan.max_tokens));
  }

  /// Gives their bytes.
  size_t size_slots() {
    PlanOptions& plan = size_.plan;
    size_.snapshots = options_.prefix_cache_bytes > 0 ? std::max(options_.max_snapshots, 0) : 0;
    const size_t bytes = slot_bytes(model_.program);
    if (bytes == 0) return 0;
    const int each = options_.speculation.enabled() ? 2 : 1;
    const size_t fitting = std::max<size_t>(budget_ / 2 / (each * bytes), 1);
    if (is_limited_ && fitting < static_cast<size_t>(plan.max_sequences)) {
      plan.max_sequences = static_cast<int>(fitting);
      log(LogLevel::Info, "the memory limit lets {} sequences run at once", fitting);
    }
    const size_t affordable = std::min(options_.prefix_cache_bytes, budget_ / 4) / bytes;
    size_.snapshots = static_cast<int>(std::min<size_t>(size_.snapshots, affordable));
    plan.slots = plan.max_sequences * each + size_.snapshots;
    return plan.slots * bytes;
  }

  /// Sets the pages for `tokens` in all, and gives their bytes.
  size_t size_pools(int64_t tokens) {
    PlanOptions& plan = size_.plan;
    // Each sequence may leave most of its last page empty, and may have to copy a shared one.
    // Without that room for all of them, some are preempted a little sooner.
    const int64_t all_pages = pages_for(tokens) + 2 * (is_limited_ ? 1 : plan.max_sequences);
    plan.pages.clear();
    size_t bytes = 0;
    for (const PagePool& pool : model_.program.pools) {
      int64_t pages = all_pages;
      if (pool.timeline == Timeline::Source) {
        pages = int64_t{pages_for(plan.max_tokens)} * plan.max_sequences;
      } else if (pool.window > 0) {
        // The snapshots of one conversation share most of their windows.
        const int64_t windows = plan.max_sequences + std::min(size_.snapshots, 16);
        pages = std::min(pages, windows * (pages_for(pool.window) + 2) + 2 * size_.snapshots +
                                    pages_for(plan.max_tokens));
      }
      bytes += pages * page_bytes(model_.program, static_cast<int>(plan.pages.size()), plan);
      plan.pages.push_back(static_cast<int>(pages));
    }
    return bytes;
  }

  /// The most tokens from `least` to `most` whose pages fit the budget, or else `least`.
  int tokens_within(int least, int most, size_t budget) {
    while (least < most) {
      const int middle = most - (most - least) / 2;
      if (size_pools(middle) <= budget) {
        least = middle;
      } else {
        most = middle - 1;
      }
    }
    return least;
  }

  // These two set the longest sequence, and give the tokens of all sequences together.
  int obey_context() {
    const int tokens = options_.context_length;
    size_.plan.max_positions = model_.context_is_fixed ? std::min(tokens, trained_) : tokens;
    if (tokens / size_.plan.max_sequences > trained_) {
      log(LogLevel::Warning, "the model {} {} tokens, fewer than -c {}",
          model_.context_is_fixed ? "can read at most" : "was trained for", trained_, tokens);
    }
    return tokens;
  }

  int choose_context() {
    // Of free memory one long sequence may take most; room for more of them, only half.
    const int least = is_limited_ ? least_limited_context : least_default_context;
    const int longest =
        tokens_within(std::min(trained_, least), trained_, is_limited_ ? budget_ : budget_ / 5 * 4);
    size_.plan.max_positions = longest;
    if (longest < trained_) {
      log(LogLevel::Info, "{} allows a context of {} of the model's {} tokens",
          is_limited_ ? "the memory limit" : "free memory", longest, trained_);
    }
    const int64_t wanted = int64_t{longest} * size_.plan.max_sequences;
    return tokens_within(longest, static_cast<int>(std::min<int64_t>(wanted, most_context)),
                         is_limited_ ? budget_ : budget_ / 2);
  }

  void check_fit(int tokens, size_t page_memory) const {
    const size_t total = weight_bytes_ + size_.working_bytes + size_.state_bytes;
    if (is_limited_ && total > options_.memory_limit) {
      fail(ErrorKind::OutOfMemory,
           "the memory limit is {} MiB, but the model needs {} MiB: {} for weights, {} for a "
           "context of {} tokens (-c, -ctk, -ctv) and {} for work (-ub)",
           options_.memory_limit >> 20, (total >> 20) + 1, weight_bytes_ >> 20,
           size_.state_bytes >> 20, tokens, size_.working_bytes >> 20);
    }
    if (page_memory > budget_) {
      log(LogLevel::Warning,
          "a context of {} tokens takes {} MiB when full, and about {} MiB is free", tokens,
          page_memory >> 20, budget_ >> 20);
    }
  }

  const Model& model_;
  const EngineOptions& options_;
  bool is_limited_;
  int trained_;
  size_t weight_bytes_;
  size_t budget_;  ///< What is left for state.
  PlanSize size_;
};

}  // namespace

bool reads_at_once(const Model& model) {
  return model.program.find_entry("encode") >= 0 ||
         (model.embedder && model.embedder->is_bidirectional);
}

PlanSize size_plan(const Model& model, const EngineOptions& options, size_t free_bytes) {
  check_engine_options(options);
  if (options.memory_limit > 0 && options.speculation.draft_model) {
    fail(ErrorKind::Unsupported, "a memory limit cannot be shared with a draft model (-md)");
  }
  return PlanSizer(model, options, free_bytes).size();
}

}  // namespace myna
