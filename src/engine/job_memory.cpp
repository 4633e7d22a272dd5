#include "engine/job_memory.h"

#include "engine/saved/fingerprint.h"

namespace myna {
namespace {

/// Bounds the time of a search.
constexpr int most_cache_entries = 1024;

int cache_entries(Runner& runner, size_t cache_bytes) {
  if (cache_bytes == 0) return 0;
  return runner.store().forgets() ? runner.snapshots() : most_cache_entries;
}

}  // namespace

JobMemory::JobMemory(const LoadedModel& loaded, Runner& runner, const Device& device,
                     const EngineOptions& options, EngineCounters& counters)
    : runner_(runner),
      tokenizer_(loaded.tokenizer.get()),
      cache_bytes_(options.prefix_cache_bytes),
      counters_(counters),
      cache_(cache_entries(runner, cache_bytes_)) {
  if (options.cache_folder.empty()) return;
  saved_.emplace(
      CacheFolder(options.cache_folder, options.cache_folder_bytes),
      state_fingerprint(loaded, runner.limits(), runner.layout().device, runner.layout().split),
      runner.store(), cache_);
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
  std::vector<int> snapshots;
  if (job.uses_cache() && cache_.is_enabled() && runner_.store().forgets() &&
      !job.has_read_prompt()) {
    snapshots = snapshot_positions(job.tokens(), state.position(),
                                   cache_.shared_length(job.tokens()), tokenizer_);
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
  if (!job.uses_cache()) return;
  const SequenceState& state = *job.state();
  if (!runner_.store().forgets()) {
    if (!read_prompt) return;
    // Whole pages only, so that the job need not copy the one that it is writing.
    cache_.keep_fork(job.tokens(), state, state.position() / page_tokens * page_tokens);
  } else if (job.take_snapshot_turn()) {
    using Worth = PrefixCache::Worth;
    cache_.keep_fork(job.tokens(), state, state.position(),
                     job.has_read_prompt() ? Worth::Passing : Worth::Lasting);
  }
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
