// Moves sequence state between jobs and the prefix cache. The cache always gives way to a job.
#pragma once

#include "engine/job.h"
#include "engine/saved/saved_cache.h"
#include "engine/state/prefix_cache.h"

namespace myna {

/// Every task that it is given must be a `Job`.
class JobMemory : public TaskMemory {
 public:
  JobMemory(const LoadedModel& loaded, Runner& runner, const Device& device,
            const EngineOptions& options, EngineCounters& counters);

  bool admit(Task& task, std::span<Task* const> running) override;
  bool reserve(const Assignment& assignment) override;
  void suspend(Task& task) override;

  /// Lets a job that is reading its prompt skip what another has computed meanwhile.
  void catch_up(Job& job);
  /// Shares what a job has computed so far, after a step that may have read some of its prompt.
  void share_progress(Job& job, bool read_prompt);
  /// Drops a job's state, and whatever it may have put in the cache.
  void discard(Job& job);
  /// Holds the cache to its bytes, and counts the bytes of state.
  void settle(std::span<Task* const> running);

  /// Frees some of the cache's state. False if it has none.
  bool shrink_cache() { return cache_.shrink(); }
  void clear_cache();
  /// As `SavedCache::save_some`.
  bool save_some(std::chrono::milliseconds patience) {
    return saved_ && saved_->save_some(patience);
  }

 private:
  void start(Job& job, SequenceState state);
  void claim_running(std::span<Task* const> running);

  Runner& runner_;
  const Tokenizer* tokenizer_;
  size_t cache_bytes_;
  EngineCounters& counters_;
  PrefixCache cache_;
  std::optional<SavedCache> saved_;
  std::vector<StateStore::Claim> claims_;
};

}  // namespace myna
