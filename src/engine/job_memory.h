// Moves sequence state between jobs and the prefix cache. The cache always gives way to a job.
#pragma once

#include "engine/job.h"
#include "engine/saved/saved_cache.h"
#include "engine/state/prefix_cache.h"

namespace myna {

/// Every task that it is given must be a `Job`.
class JobMemory : public TaskMemory {
 public:
  JobMemory(const LoadedModel& loaded, Runner& runner, const EngineOptions& options,
            EngineCounters& counters);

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
  /// Connects the prefix cache to one more folder, which has no limit on its size.
  SavedCache open_folder(const std::filesystem::path& folder);

 private:
  std::string fingerprint() const;
  void start(Job& job, SequenceState state);
  void keep_progress(Job& job, bool read_prompt);
  void claim_running(std::span<Task* const> running);

  Runner& runner_;
  const LoadedModel& loaded_;
  int snapshot_spacing_;
  size_t cache_bytes_;
  EngineCounters& counters_;
  PrefixCache cache_;
  std::optional<SavedCache> saved_;
  std::vector<StateStore::Claim> claims_;
};

}  // namespace myna
