// Decides who runs in each step. It is policy alone, and sees no token or tensor.
//
// Streams go first. Prompts share the rest of the step, which stays short while anyone streams.
// When state runs out the youngest task gives way, so the oldest always finishes.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

namespace myna {

/// What the scheduler knows of a request. Its owner keeps this up to date between steps.
struct Task {
  int64_t arrival = 0;
  int pending = 0;            ///< Tokens that the model has yet to read.
  int piece_limit = 0;        ///< How many of them one step may take.
  int draft = 0;              ///< Guessed tokens that could follow them.
  bool is_streaming = false;  ///< Someone is watching its tokens arrive.
  bool scores_every_token = false;
  bool is_indivisible = false;  ///< It takes all of `piece_limit` or nothing.
  bool is_paused = false;
  bool is_busy = false;     ///< It is in a step that is under way, and must be left as it is.
  bool runs_alone = false;  ///< It was in a step that failed, and may be the cause.
};

struct Assignment {
  Task* task;
  int tokens;
  int draft = 0;
};

/// The sequence state that tasks compete for.
class TaskMemory {
 public:
  virtual ~TaskMemory() = default;

  /// Gives the task a state, if it and the running ones have room for all their pending tokens.
  virtual bool admit(Task& task, std::span<Task* const> running) = 0;
  virtual bool reserve(const Assignment& assignment) = 0;
  /// Takes the task's state away. It is admitted again later.
  virtual void suspend(Task& task) = 0;
};

struct StepLimits {
  int sequences = 1;
  int tokens = 512;  ///< This and `outputs` are at least `sequences`.
  int outputs = 1;
  int steps_at_once = 1;  ///< On a pipeline of devices. The streams are shared out among them.
};

class Scheduler {
 public:
  Scheduler(const StepLimits& limits, TaskMemory& memory) : limits_(limits), memory_(memory) {}

  /// A task must stay where it is until it is removed.
  void add(Task& task);
  void remove(Task& task);
  /// Puts a running task back in the queue, after its owner has dropped its state.
  void requeue(Task& task);

  /// The next step, oldest task first, with its room reserved. Empty if no task can run, or none
  /// before a busy one is back.
  std::span<const Assignment> plan_step();
  /// Teaches it how many prompt tokens the device reads in the time that a stream may wait.
  void record_step(int tokens, double seconds);

  /// The longest draft that a step would now take from one stream.
  int draft_share() const;
  std::span<Task* const> running() const { return running_; }
  int waiting_count() const { return static_cast<int>(waiting_.size()); }
  int64_t preemptions() const { return preemptions_; }

 private:
  bool has_busy_tasks() const;
  void admit_waiting();
  void assign_streams();
  void assign_prompts();
  void reserve_assignments();

  StepLimits limits_;
  TaskMemory& memory_;
  // Both in order of arrival.
  std::vector<Task*> running_;
  std::deque<Task*> waiting_;
  bool memory_is_full_ = false;  ///< Until a task leaves, there is no point in admitting one.
  int tokens_beside_streams_ = 0;
  int64_t preemptions_ = 0;

  std::vector<Assignment> step_;
  /// Beyond one token for each stream and one output for each task.
  int spare_tokens_ = 0;
  int spare_outputs_ = 0;
};

}  // namespace myna
