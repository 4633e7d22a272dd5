#include "engine/job_memory.h"

#include <algorithm>

#include "engine/saved/fingerprint.h"

namespace myna {
namespace {

/// Bounds the time of a search.
constexpr int most_cache_entries = 1024;

int cache_entries(Runner& runner, size_t cache_bytes) {
  if (cache_bytes == 0) return 0;
  return runner.store().forgets() ? runner.snapshots() : most_cache_entries;
}

/// A recurrent snapshot ends a step. On a CPU that costs little, as a step of a page of tokens is
/// bound by arithmetic. A GPU reads a full step in little more time than it takes for such a one,
/// and a large model's experts may have to be fetched for each.
int choose_snapshot_spacing(const Model& model, const StateLayout& layout,
                            const EngineOptions& options) {
  if (options.snapshot_spacing > 0) return std::max(options.snapshot_spacing, page_tokens);
  size_t most_weights = size_t{16} << 30;
  if (options.memory_limit > 0) most_weights = std::min(most_weights, options.memory_limit);
  const bool is_cheap = layout.device.starts_with("cpu") && layout.split.empty() &&
                        weight_totals(model.program).bytes <= most_weights;
  return is_cheap ? page_tokens : std::max(options.batch_tokens, page_tokens);
}

}  // namespace

JobMemory::JobMemory(const LoadedModel& loaded, Runner& runner, const EngineOptions& options,
                     EngineCounters& counters)
    : runner_(runner),
      loaded_(loaded),
      snapshot_spacing_(choose_snapshot_spacing(loaded.model, runner.layout(), options)),
      cache_bytes_(options.prefix_cache_bytes),
      counters_(counters),
      cache_(cache_entries(runner, cache_bytes_)) {
  if (options.cache_folder.empty()) return;
  saved_.emplace(CacheFolder(options.cache_folder, options.cache_folder_bytes), fingerprint(),
                 runner.store(), cache_);
}

std::string JobMemory::fingerprint() const {
  const StateLayout& layout = runner_.layout();
  return state_fingerprint(loaded_, runner_.limits(), layout.device, layout.split);
}

SavedCache JobMemory::open_folder(const std::filesystem::path& folder) {
  require(cache_.is_enabled(), "the prefix cache is turned off (--cache-ram, --ctx-checkpoints)");
  return {CacheFolder(folder, UINT64_MAX), fingerprint(), runner_.store(), cache_};
}

void JobMemory::clear_cache() {
  cache_.clear();
  if (saved_) saved_->clear();
}

void JobMemory::claim_running(std::span<Task* const> running) {
  claims_.clear();
  for (Task* task : running) {
    Job& job = static_cast<Job&>(*task);
    claims_.push_back({job.state(), static_cast<int>(job.tokens().size())});
  }
}

void JobMemory::start(Job& job, SequenceState state) {
  SnapshotPlaces snapshots;
  if (job.uses_cache() && cache_.is_enabled() && runner_.store().forgets() &&
      !job.has_read_prompt()) {
    snapshots = likely_partings(job.tokens(), state.position(), cache_.shared_length(job.tokens()),
                                loaded_.tokenizer.get());
    // Half of the passing ones, so that two conversations can take turns.
    if (runner_.store().has_slots()) {
      fill_gaps(snapshots, state.position(), snapshot_spacing_, cache_.max_passing() / 2);
    }
  }
  job.resume(std::move(state), std::move(snapshots), counters_);
}

bool JobMemory::admit(Task& task, std::span<Task* const> running) {
  Job& job = static_cast<Job&>(task);
  std::optional<SequenceState> hit;
  if (job.uses_cache()) hit = cache_.resume(job.skippable_tokens());
  SequenceState state = hit ? std::move(*hit) : runner_.new_sequence();
  claim_running(running);
  claims_.push_back({&state, static_cast<int>(job.tokens().size())});
  if (!runner_.store().can_hold(claims_)) return false;
  if (!job.source().empty()) {
    if (!state.reserve_source(static_cast<int>(job.source().size()))) return false;
  }
  const bool may_be_saved = saved_ && cache_.is_enabled() && job.uses_cache();
  if (may_be_saved && saved_->restore(job.skippable_tokens(), state.position())) {
    // The cache's slots may all be taken, and then this one is needed for the fork.
    state.clear();
    if (auto restored = cache_.resume(job.skippable_tokens())) state = std::move(*restored);
  }
  start(job, std::move(state));
  return true;
}

bool JobMemory::reserve(const Assignment& assignment) {
  SequenceState& state = *static_cast<Job*>(assignment.task)->state();
  while (!state.reserve(assignment.tokens + assignment.draft, assignment.draft > 0)) {
    if (!cache_.shrink()) return false;
  }
  return true;
}

void JobMemory::suspend(Task& task) {
  Job& job = static_cast<Job&>(task);
  std::optional<SequenceState> state = job.give_up_state();
  if (state && job.uses_cache()) cache_.keep(job.tokens(), std::move(*state));
}

void JobMemory::catch_up(Job& job) {
  if (!job.uses_cache()) return;
  if (auto hit = cache_.resume(job.skippable_tokens(), job.state()->position())) {
    start(job, std::move(*hit));
  }
}

void JobMemory::share_progress(Job& job, bool read_prompt) {
  if (job.uses_cache()) keep_progress(job, read_prompt);
  job.state()->release_passed_pages();
}

void JobMemory::keep_progress(Job& job, bool read_prompt) {
  const SequenceState& state = *job.state();
  const StateStore& store = runner_.store();
  if (!store.forgets()) {
    if (!read_prompt) return;
    // Whole pages only, so that the job need not copy the one that it is writing.
    return cache_.keep_fork(job.tokens(), state, state.position() / page_tokens * page_tokens);
  }
  std::optional<PrefixCache::Worth> worth = job.take_snapshot_turn();
  // A windowed state that holds the pages of its last step can go back to any token of that step.
  // One long prompt must not push all others out of the windows' pool.
  if (!worth && read_prompt && !store.has_slots() &&
      job.computed_tokens() <= store.window_capacity() / 2) {
    worth = PrefixCache::Worth::Passing;
  }
  if (worth) cache_.keep_fork(job.tokens(), state, state.position(), *worth);
}

void JobMemory::discard(Job& job) {
  job.give_up_state();
  cache_.forget(job.tokens());
}

void JobMemory::settle(std::span<Task* const> running) {
  const StateStore& store = runner_.store();
  claim_running(running);
  const size_t in_use = store.bytes_held(claims_);
  while (store.used_bytes() - in_use > cache_bytes_ && cache_.shrink()) {
  }
  counters_.state_bytes_in_use = in_use;
  counters_.state_bytes_cached = store.used_bytes() - in_use;
  counters_.state_bytes_total = store.total_bytes();
}

}  // namespace myna
