// Continuous batching: takes jobs in, runs them a step at a time, and sees each to its end.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <utility>

#include "engine/job_memory.h"

namespace myna {

/// One thread uses it.
class Batcher {
 public:
  /// The model must outlive it.
  Batcher(const LoadedModel& loaded, Device& device, const EngineOptions& options);

  const PlanOptions& limits() const { return runner_.limits(); }

  void add(std::unique_ptr<Job> job);
  /// Looks for jobs that were cancelled, or whose readers have caught up.
  void hear_readers();
  /// False if there was nothing to run. A fault fails jobs and is not thrown.
  bool step();
  /// What they have computed stays in the cache.
  void fail_all(const Error& error);

  void clear_cache() { memory_.clear_cache(); }
  SavedCache open_folder(const std::filesystem::path& path) { return memory_.open_folder(path); }
  /// As `SavedCache::save_some`. A fault is logged and not thrown.
  bool save_some(std::chrono::milliseconds patience);

  /// The jobs that have ended since the last call. Their last events have not been sent.
  std::vector<std::unique_ptr<Job>> take_finished() { return std::exchange(finished_, {}); }
  const EngineCounters& count();

 private:
  /// A step from its start until its results are absorbed.
  struct Step {
    std::vector<Assignment> assignments;
    std::vector<Piece> pieces;
    int candidates = 0;
    int tokens = 0;
    int prompt_tokens = 0;
    Stopwatch stopwatch;
  };

  void catch_up_prompts();
  void draft_for_streams();
  void prepare(std::span<const Assignment> assignments, Step& step);
  void run(std::span<const Assignment> assignments);
  /// Starts a step on a pipeline if it can, or else ends the oldest.
  bool advance_pipeline();
  void submit(std::span<const Assignment> assignments);
  Step take_oldest();
  void collect();
  /// Waits for the steps that are under way, and drops what they have done.
  void abandon_steps();
  void conclude(const Step& step, const StepResults& results);
  void absorb(const Step& step, OutputRows rows);
  void recover(std::span<const Assignment> step, const Error& error);
  void fail_job(Job& job, const Error& error);
  void retire(Job& job);

  EngineCounters counters_;
  Runner runner_;
  int row_width_;  ///< Of the model's results.
  int steps_at_once_;
  JobMemory memory_;
  std::optional<Speculator> speculator_;
  Scheduler scheduler_;
  std::unordered_map<int64_t, std::unique_ptr<Job>> jobs_;  ///< By arrival.
  std::vector<std::unique_ptr<Job>> finished_;
  int64_t arrivals_ = 0;

  Step step_;  ///< Kept so that a step allocates nothing.
  std::deque<Step> under_way_;
  Stopwatch since_last_step_;
  SamplerScratch scratch_;
};

}  // namespace myna
