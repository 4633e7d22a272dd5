// The plans of a split program as one plan. Each part has a thread, so that the micro-batches of a
// step, and several steps, are in different parts at the same time.
#pragma once

#include <deque>
#include <exception>
#include <memory>

#include "backends/split/lane.h"
#include "backends/split/relay.h"

namespace myna {

class SplitPlan final : public Plan {
 public:
  struct Part {
    Device* device;
    PlanOptions options;  ///< Those of a micro-batch.
  };

  /// Compiles the parts side by side. `options` are those of a whole step.
  SplitPlan(Program whole, PlanOptions options, const SplitProgram& split,
            std::span<const Part> parts);
  ~SplitPlan() override;

  StepResults run(int entry, const Batch& batch) override;
  /// Starts a step, whose sequences must be in no other step that is under way. It copies the
  /// batch.
  void submit(int entry, const Batch& batch);
  /// Waits for the oldest submitted step, and throws if that failed.
  StepResults collect();

  void copy_state(StateBlock from, int to) override;
  /// A block is the blocks of the parts, one after another.
  void save_state(StateBlock block, std::span<std::byte> bytes) override;
  void restore_state(StateBlock block, std::span<const std::byte> bytes) override;
  void start_profile() override;
  std::vector<OperationTime> finish_profile() override;

 private:
  struct Step {
    std::vector<Relay> relays;  ///< For each micro-batch.
    int unfinished = 0;
    std::exception_ptr failure;
    // The results of several micro-batches, joined.
    std::vector<std::vector<float>> values;
    std::vector<Candidate> candidates;
  };
  struct Station {
    std::string name;
    std::unique_ptr<Plan> plan;       ///< Null for a part that holds nothing.
    std::vector<size_t> block_bytes;  ///< Of a slot, then of a page of each pool.
    Lane lane;
  };
  using StateUse = std::function<void(Plan& plan, size_t offset, size_t bytes)>;

  std::unique_ptr<Step> make_step(int entry, const Batch& batch);
  void launch(Step& step);
  void pass_on(Step& step, Relay& relay);
  void end_relay(Step& step, const std::exception_ptr& failure);
  void wait_for(const Step& step);
  StepResults conclude(std::unique_ptr<Step> step);
  /// Between two of the station's segments.
  void in_turn(Station& station, const std::function<void()>& work);
  size_t block_bytes(int pool) const;
  void for_each_holder(int pool, size_t bytes, const StateUse& use);

  Program whole_;
  PlanOptions options_;
  PlanOptions micro_options_;
  std::vector<Route> routes_;
  std::mutex mutex_;  ///< For the steps' counts and failures.
  std::condition_variable step_ended_;
  std::deque<std::unique_ptr<Step>> submitted_;
  std::unique_ptr<Step> concluded_;  ///< Holds the latest results.
  std::vector<Station> stations_;
};

}  // namespace myna
