#include "engine/scheduler.h"

#include <algorithm>

#include "base/error.h"

namespace myna {
namespace {

constexpr double tolerable_gap_seconds = 0.2;
/// Smaller steps than this would lose throughput, as each reads all the weights.
constexpr int least_efficient_tokens = 128;
/// Drafts are nearly free only while a step is bound by reading the weights.
constexpr int most_tokens_with_drafts = 64;

/// How many of these tasks one step takes, so that every stage of a pipeline gets some.
size_t step_share(size_t tasks, const StepLimits& limits) {
  return (tasks + limits.steps_at_once - 1) / limits.steps_at_once;
}

template <class Tasks>
void insert_by_arrival(Tasks& tasks, Task* task) {
  const auto later = std::partition_point(tasks.begin(), tasks.end(), [&](const Task* other) {
    return other->arrival < task->arrival;
  });
  tasks.insert(later, task);
}

}  // namespace

void Scheduler::add(Task& task) { insert_by_arrival(waiting_, &task); }

void Scheduler::remove(Task& task) {
  if (std::erase(running_, &task) == 0) std::erase(waiting_, &task);
  memory_is_full_ = false;
}

void Scheduler::requeue(Task& task) {
  remove(task);
  add(task);
}

int Scheduler::draft_share() const {
  return std::max(most_tokens_with_drafts / std::max<int>(running_.size(), 1) - 1, 0);
}

void Scheduler::record_step(int tokens, double seconds) {
  if (tokens < least_efficient_tokens / 2 || seconds <= 0) return;
  const double affordable =
      std::min<double>(tokens * tolerable_gap_seconds / seconds, limits_.tokens);
  // Kernels work on tiles of tokens.
  tokens_beside_streams_ = static_cast<int>(affordable) / 64 * 64;
}

std::span<const Assignment> Scheduler::plan_step() {
  for (size_t i = running_.size(); i-- > 0;) {
    Task& task = *running_[i];
    if (!task.is_paused || task.is_busy) continue;
    memory_.suspend(task);
    requeue(task);
  }
  admit_waiting();
  // Every task that was given tokens may have had to give way to an older one that had none.
  do {
    step_.clear();
    const auto suspect = std::find_if(running_.begin(), running_.end(),
                                      [](const Task* task) { return task->runs_alone; });
    if (suspect != running_.end()) {
      const int most = (*suspect)->scores_every_token ? limits_.outputs : limits_.tokens;
      if (!(*suspect)->is_busy)
        step_.push_back({*suspect, std::min((*suspect)->piece_limit, most)});
    } else {
      assign_streams();
      assign_prompts();
    }
    reserve_assignments();
  } while (step_.empty() && !running_.empty() && !has_busy_tasks());
  return step_;
}

bool Scheduler::has_busy_tasks() const {
  return std::any_of(running_.begin(), running_.end(),
                     [](const Task* task) { return task->is_busy; });
}

void Scheduler::admit_waiting() {
  auto next = waiting_.begin();
  while (next != waiting_.end() && !memory_is_full_ && std::ssize(running_) < limits_.sequences) {
    if ((*next)->is_paused) {
      ++next;
    } else if (memory_.admit(**next, running_)) {
      insert_by_arrival(running_, *next);
      next = waiting_.erase(next);
    } else {
      // Smaller tasks do not overtake it, or it could starve.
      if (running_.empty()) fail(ErrorKind::Internal, "a request does not fit an empty engine");
      memory_is_full_ = true;
    }
  }
}

void Scheduler::assign_streams() {
  const size_t share = step_share(running_.size(), limits_);
  for (Task* task : running_) {
    if (task->is_streaming && !task->is_busy && step_.size() < share) step_.push_back({task, 1});
  }
  const int streams = static_cast<int>(step_.size());
  spare_tokens_ = limits_.tokens - streams;
  spare_outputs_ = limits_.outputs - static_cast<int>(running_.size());
  for (Assignment& stream : step_) {
    const Task& task = *stream.task;
    stream.tokens = std::min(task.piece_limit, 1 + spare_tokens_);
    spare_tokens_ -= stream.tokens - 1;
    if (stream.tokens < task.pending) continue;
    stream.draft =
        std::max(std::min({task.draft, draft_share(), spare_tokens_, spare_outputs_}), 0);
    spare_tokens_ -= stream.draft;
    spare_outputs_ -= stream.draft;
  }
}

void Scheduler::assign_prompts() {
  const size_t streams = step_.size();
  const auto reading = static_cast<size_t>(std::count_if(
      running_.begin(), running_.end(), [](const Task* task) { return !task->is_streaming; }));
  for (Task* task : running_) {
    if (!task->is_streaming && !task->is_busy &&
        step_.size() < streams + step_share(reading, limits_))
      step_.push_back({task, 0});
  }
  if (step_.size() == streams) return;
  if (reading < running_.size()) {
    const int taken = limits_.tokens - spare_tokens_;
    const int step_tokens = std::max(tokens_beside_streams_, least_efficient_tokens);
    spare_tokens_ = std::min(spare_tokens_, std::max(step_tokens - taken, step_tokens / 2));
  }
  const auto grant = [&](Assignment& prompt, int most) {
    const Task& task = *prompt.task;
    int more = std::min(most, task.piece_limit - prompt.tokens);
    if (task.is_indivisible) {
      more = prompt.tokens == 0 && task.piece_limit <= spare_tokens_ ? task.piece_limit : 0;
    }
    if (task.scores_every_token && more > 0) {
      const int own_output = prompt.tokens == 0;
      more = std::min(more, spare_outputs_ + own_output);
      spare_outputs_ -= more - own_output;
    }
    prompt.tokens += more;
    spare_tokens_ -= more;
  };
  // Half goes to the oldest so that it cannot starve, and the rest to those nearest their end, so
  // that a short chat does not wait for a long document.
  const std::span<Assignment> prompts = std::span(step_).subspan(streams);
  grant(prompts[0], (spare_tokens_ + 1) / 2);
  std::stable_sort(prompts.begin(), prompts.end(), [](const Assignment& a, const Assignment& b) {
    return a.task->pending < b.task->pending;
  });
  for (Assignment& prompt : prompts) grant(prompt, spare_tokens_);

  std::erase_if(step_, [](const Assignment& assignment) { return assignment.tokens == 0; });
  std::sort(step_.begin(), step_.end(), [](const Assignment& a, const Assignment& b) {
    return a.task->arrival < b.task->arrival;
  });
}

void Scheduler::reserve_assignments() {
  for (size_t next = 0; next < step_.size();) {
    if (memory_.reserve(step_[next])) {
      ++next;
    } else if (step_[next].draft > 0) {
      step_[next].draft = 0;
    } else if (has_busy_tasks()) {
      step_.clear();
    } else {
      if (running_.size() == 1) fail(ErrorKind::Internal, "a request does not fit an empty engine");
      Task& youngest = *running_.back();
      if (step_.back().task == &youngest) step_.pop_back();
      memory_.suspend(youngest);
      requeue(youngest);
      memory_is_full_ = true;
      ++preemptions_;
    }
  }
}

}  // namespace myna
