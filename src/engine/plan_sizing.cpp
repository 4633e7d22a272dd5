#include "engine/plan_sizing.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "engine/state/state_store.h"
#include "engine/working_memory.h"

namespace myna {
namespace {

constexpr int most_context = 1 << 26;
constexpr int most_sequences = 4096;
constexpr int most_batch_tokens = 1 << 16;
/// Logits beyond those of one row for each sequence. Prompts are scored in pieces of this size.
constexpr size_t scoring_bytes = size_t{48} << 20;
/// The longest text that a model reads in one step, unless the options ask for more.
constexpr int most_tokens_at_once = 8192;
/// Of the free memory, this is left for other programs and for what the estimates miss.
constexpr size_t spare_bytes = size_t{384} << 20;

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

int trained_context(const Model& model) {
  return model.context_length > 0 ? std::min(model.context_length, most_context)
                                  : least_default_context;
}

int slots_for_each_sequence(const EngineOptions& options) {
  return options.speculation.enabled() ? 2 : 1;
}

int wanted_snapshots(const EngineOptions& options) {
  return options.prefix_cache_bytes > 0 ? std::max(options.max_snapshots, 0) : 0;
}

bool has_limit(const EngineOptions& options) {
  return options.memory_limit > 0 || options.gpu_memory_limit > 0;
}

/// Sets the pages for `tokens` in all.
void size_pools(const Program& program, int64_t tokens, int snapshots, bool is_limited,
                PlanOptions& plan) {
  // Each sequence may leave most of its last page empty, and may have to copy a shared one.
  // Without that room for all of them, some are preempted a little sooner.
  const int64_t all_pages = pages_for(tokens) + (is_limited ? 1 : 2 * plan.max_sequences);
  plan.pages.clear();
  for (const PagePool& pool : program.pools) {
    int64_t pages = all_pages;
    if (pool.timeline == Timeline::Source) {
      pages = int64_t{pages_for(plan.max_tokens)} * plan.max_sequences;
    } else if (pool.window > 0) {
      // The snapshots of one conversation share most of their windows.
      const int64_t windows = plan.max_sequences + std::min(snapshots, 16);
      pages = std::min(pages, windows * (pages_for(pool.window) + 2) + 2 * snapshots +
                                  pages_for(plan.max_tokens));
    }
    plan.pages.push_back(static_cast<int>(pages));
  }
}

size_t pool_bytes(const Program& program, const PlanOptions& plan) {
  size_t bytes = 0;
  for (int pool = 0; pool < std::ssize(program.pools); ++pool)
    bytes += plan.pages[pool] * page_bytes(program, pool, plan);
  return bytes;
}

class StateSizer {
 public:
  StateSizer(const Model& model, const EngineOptions& options, const PlanOptions& step,
             std::span<const MemoryShare> shares)
      : model_(model),
        options_(options),
        shares_(shares),
        trained_(trained_context(model)),
        size_{step, wanted_snapshots(options)} {
    for (const MemoryShare& share : shares) {
      is_limited_ |= share.is_limit;
      budgets_.push_back(less(share.capacity, share.weight_bytes + share.working_bytes));
      size_.working_bytes += share.working_bytes;
    }
  }

  PlanSize size() {
    size_slots();
    const int tokens = options_.context_length > 0 ? obey_context() : choose_context();
    set_pages(tokens);
    size_.state_bytes = state_bytes(model_.program, size_.plan);
    for (size_t i = 0; i < shares_.size(); ++i) check_fit(shares_[i], budgets_[i], tokens);
    return size_;
  }

 private:
  void set_pages(int64_t tokens) {
    size_pools(model_.program, tokens, size_.snapshots, is_limited_, size_.plan);
  }

  void size_slots() {
    PlanOptions& plan = size_.plan;
    if (model_.program.slots.empty()) return;
    const auto keep_within = [](int& count, size_t most) {
      count = static_cast<int>(std::min<size_t>(count, most));
    };
    const int each = slots_for_each_sequence(options_), asked = plan.max_sequences;
    keep_within(size_.snapshots, options_.prefix_cache_bytes / slot_bytes(model_.program));
    set_pages(options_.context_length > 0 ? options_.context_length
                                          : std::min(trained_, least_default_context));
    for (size_t i = 0; i < shares_.size(); ++i) {
      const size_t bytes = slot_bytes(*shares_[i].program), budget = budgets_[i];
      if (bytes == 0) continue;
      const size_t beside_pages = less(budget, pool_bytes(*shares_[i].program, plan));
      if (shares_[i].is_limit) {
        const size_t room = std::max(budget / 2, beside_pages);
        keep_within(plan.max_sequences, std::max<size_t>(room / (each * bytes), 1));
      }
      const size_t left = less(beside_pages, size_t{1} * plan.max_sequences * each * bytes);
      keep_within(size_.snapshots, std::min(budget / 4, left) / bytes);
    }
    if (plan.max_sequences < asked)
      log(LogLevel::Info, "the memory limit lets {} sequences run at once", plan.max_sequences);
    plan.slots = plan.max_sequences * each + size_.snapshots;
    for (size_t i = 0; i < shares_.size(); ++i)
      budgets_[i] = less(budgets_[i], plan.slots * slot_bytes(*shares_[i].program));
  }

  /// All of a limit may be taken, and `percent` of free memory.
  bool pages_fit(int tokens, size_t percent) {
    set_pages(tokens);
    for (size_t i = 0; i < shares_.size(); ++i) {
      const size_t room = shares_[i].is_limit ? budgets_[i] : budgets_[i] / 100 * percent;
      if (pool_bytes(*shares_[i].program, size_.plan) > room) return false;
    }
    return true;
  }

  /// The most tokens from `least` to `most` whose pages fit, or else `least`.
  int tokens_within(int least, int most, size_t percent) {
    while (least < most) {
      const int middle = most - (most - least) / 2;
      if (pages_fit(middle, percent)) {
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
    const int usual = std::min(trained_, least_default_context);
    const auto breaks_limit = [&](const MemoryShare& share) {
      return share.is_limit &&
             pool_bytes(*share.program, size_.plan) > budgets_[&share - shares_.data()];
    };
    set_pages(usual);
    const bool is_tight = std::any_of(shares_.begin(), shares_.end(), breaks_limit);
    const int longest =
        tokens_within(is_tight ? std::min(usual, least_limited_context) : usual, trained_, 80);
    size_.plan.max_positions = longest;
    if (longest < trained_) {
      log(LogLevel::Info, "{} allows a context of {} of the model's {} tokens",
          is_limited_ ? "the memory limit" : "free memory", longest, trained_);
    }
    const int64_t wanted = int64_t{longest} * size_.plan.max_sequences;
    return tokens_within(longest, static_cast<int>(std::min<int64_t>(wanted, most_context)), 50);
  }

  void check_fit(const MemoryShare& share, size_t page_budget, int tokens) const {
    const size_t state = state_bytes(*share.program, size_.plan);
    const size_t total = share.weight_bytes + share.working_bytes + state;
    if (share.is_limit && total > share.capacity) {
      fail(ErrorKind::OutOfMemory,
           "the {}memory limit is {} MiB, but the model needs {} MiB: {} for weights, {} for a "
           "context of {} tokens (-c, -ctk, -ctv) and {} for work (-ub)",
           share.on_host ? "" : "GPU ", share.capacity >> 20, (total >> 20) + 1,
           share.weight_bytes >> 20, state >> 20, tokens, share.working_bytes >> 20);
    }
    if (const size_t pages = pool_bytes(*share.program, size_.plan); pages > page_budget) {
      log(LogLevel::Warning,
          "a context of {} tokens takes {} MiB when full, and about {} MiB is free", tokens,
          pages >> 20, page_budget >> 20);
    }
  }

  const Model& model_;
  const EngineOptions& options_;
  std::span<const MemoryShare> shares_;
  int trained_;
  PlanSize size_;
  bool is_limited_ = false;
  std::vector<size_t> budgets_;  ///< What each share has left for state.
};

}  // namespace

bool reads_at_once(const Model& model) {
  return model.program.find_entry("encode") >= 0 ||
         (model.embedder && model.embedder->is_bidirectional);
}

PlanOptions size_batches(const Model& model, const EngineOptions& options) {
  check_engine_options(options);
  PlanOptions plan{.max_tokens = std::max(options.batch_tokens, options.max_sequences),
                   .max_sequences = options.max_sequences,
                   .key_type = options.key_type,
                   .value_type = options.value_type};
  if (reads_at_once(model)) {
    const bool is_chosen = options.context_length > 0 && !model.context_is_fixed;
    const int longest = is_chosen ? options.context_length : trained_context(model);
    plan.max_tokens = std::max(plan.max_tokens, std::min(longest, most_tokens_at_once));
  }
  size_t bytes = scoring_bytes;
  for (const size_t limit : {options.memory_limit, options.gpu_memory_limit}) {
    if (limit > 0) bytes = std::min(bytes, limit / 128);
  }
  const size_t scored_rows = bytes / (sizeof(float) * std::max(model.vocabulary_size, 1));
  const int least = std::min(plan.max_sequences + 1, plan.max_tokens);
  plan.max_outputs =
      model.embedder ? plan.max_tokens
                     : static_cast<int>(std::clamp<size_t>(scored_rows, least, plan.max_tokens));
  return plan;
}

size_t state_bytes(const Program& program, const PlanOptions& plan) {
  return plan.slots * slot_bytes(program) + pool_bytes(program, plan);
}

size_t least_state_bytes(const Model& model, const Program& part, const EngineOptions& options,
                         const PlanOptions& step, int tokens) {
  PlanOptions plan = step;
  plan.slots = plan.max_sequences * slots_for_each_sequence(options);
  size_pools(part,
             options.context_length > 0 ? options.context_length
                                        : std::min(tokens, trained_context(model)),
             wanted_snapshots(options), has_limit(options), plan);
  return state_bytes(part, plan);
}

PlanSize size_state(const Model& model, const EngineOptions& options, const PlanOptions& step,
                    std::span<const MemoryShare> shares) {
  const auto is_limited = [](const MemoryShare& share) { return share.is_limit; };
  if (options.speculation.draft_model && std::any_of(shares.begin(), shares.end(), is_limited))
    fail(ErrorKind::Unsupported, "a memory limit cannot be shared with a draft model (-md)");
  return StateSizer(model, options, step, shares).size();
}

MemoryShare share_of(const Program& part, const Device& device, const EngineOptions& options,
                     const PlanOptions& batch, size_t free_bytes) {
  MemoryShare share{.program = &part, .on_host = is_host(device)};
  const size_t limit = share.on_host ? options.memory_limit : options.gpu_memory_limit;
  const size_t free = less(free_bytes, std::min(spare_bytes, free_bytes / 4));
  // The host's pages are taken only as they are used, and a GPU's at once.
  share.is_limit = limit > 0 && (share.on_host || limit <= free);
  share.capacity = share.is_limit ? limit : free;
  share.weight_bytes = estimate_weight_bytes(part, device);
  // Likewise the rows of logits that only the scoring of prompts fills.
  PlanOptions usual = batch;
  if (share.on_host && !share.is_limit && batch.max_outputs < batch.max_tokens)
    usual.max_outputs = batch.max_sequences;
  share.working_bytes = estimate_value_bytes(part, usual, share.on_host);
  return share;
}

}  // namespace myna
