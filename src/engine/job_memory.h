// Moves sequence state between jobs and the prefix cache. The cache always gives way to a job.
#pragma once

#include "engine/job.h"
#include "engine/state/prefix_cache.h"

namespace myna {

/// Every task that it is given must be a `Job`.
class JobMemory : public TaskMemory {
 public:
  JobMemory(Runner& runner, const Tokenizer* tokenizer, size_t cache_bytes,
            EngineCounters& counters);

  bool admit(Task& task, std::span<Task* const> running) override;
  bool reserve(const Assignment& assignment) override;
  void suspend(Task& task) override;

  /// Lets a job that is reading its prompt skip what another has computed meanwhile.
  void catch_up(Job& job);
  /// Shares what a job has read of its prompt so far.
  void share_progress(Job& job);
  /// Drops a job's state, and whatever it may have put in the cache.
  void discard(Job& job);
  /// Holds the cache to its bytes, and counts the bytes of state.
  void settle(std::span<Task* const> running);

  PrefixCache& cache() { return cache_; }

 private:
  void start(Job& job, SequenceState state);
  void claim_running(std::span<Task* const> running);

  Runner& runner_;
  const Tokenizer* tokenizer_;
  size_t cache_bytes_;
  EngineCounters& counters_;
  PrefixCache cache_;
  std::vector<StateStore::Claim> claims_;
};

}  // namespace myna
