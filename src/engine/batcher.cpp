#include "engine/batcher.h"

#include <algorithm>

#include "base/log.h"
#include "engine/decisions/head.h"
#include "engine/retry.h"

namespace myna {
namespace {

Job& job_of(const Assignment& assignment) { return static_cast<Job&>(*assignment.task); }

bool has_decision_head(const Model& model) {
  return model.decisions && !model.decisions->head.entries.empty();
}

/// The exception that is being handled.
Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::OutOfMemory, "out of memory"};
  } catch (const std::exception& error) {
    return {ErrorKind::Internal, error.what()};
  }
}

}  // namespace

Batcher::Batcher(const LoadedModel& loaded, Device& device, const EngineOptions& options)
    : runner_(loaded.model, device, options),
      row_width_(loaded.model.embedder ? loaded.model.embedder->width
                                       : loaded.model.vocabulary_size),
      // A drafter or a decision head uses the first device between steps.
      steps_at_once_(options.speculation.enabled() || has_decision_head(loaded.model)
                         ? 1
                         : runner_.steps_at_once()),
      memory_(loaded, runner_, options, counters_),
      scheduler_(
          {limits().max_sequences, limits().max_tokens, limits().max_outputs, steps_at_once_},
          memory_) {
  if (!options.speculation.enabled()) return;
  speculator_.emplace(loaded, runner_, device, options, [this] { return memory_.shrink_cache(); });
}

bool Batcher::save_some(std::chrono::milliseconds patience) {
  try {
    return memory_.save_some(patience);
  } catch (const std::exception&) {
    log(LogLevel::Warning, "the prefix cache is not saved: {}", current_error().what());
    return false;
  }
}

void Batcher::add(std::unique_ptr<Job> job) {
  job->arrival = arrivals_++;
  retry_until_allocated([&] {
    std::unique_ptr<Job>& place = jobs_[job->arrival];
    scheduler_.add(*job);
    place = std::move(job);
  });
}

void Batcher::hear_readers() {
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    Job& job = *(next++)->second;
    job.is_paused = job.channel().is_full();
    if (!job.channel().is_cancelled() || job.is_busy) continue;
    job.finish(FinishReason::Cancelled);
    retire(job);
  }
}

void Batcher::fail_all(const Error& error) {
  abandon_steps();
  while (!jobs_.empty()) {
    Job& job = *jobs_.begin()->second;
    job.finish(FinishReason::Failed, error);
    ++counters_.failed_requests;
    retire(job);
  }
}

void Batcher::fail_job(Job& job, const Error& error) {
  log(error.kind() == ErrorKind::InvalidInput ? LogLevel::Debug : LogLevel::Warning,
      "a request failed: {}", error.what());
  memory_.discard(job);
  job.finish(FinishReason::Failed, error);
  ++counters_.failed_requests;
  retire(job);
}

void Batcher::retire(Job& job) {
  scheduler_.remove(job);
  try {
    memory_.suspend(job);
  } catch (const std::bad_alloc&) {
    log(LogLevel::Debug, "no memory was left to keep a request in the prefix cache");
  }
  ++counters_.finished_requests;
  retry_until_allocated([&] { finished_.emplace_back(); });
  finished_.back() = std::move(jobs_.extract(job.arrival).mapped());
}

bool Batcher::step() {
  try {
    catch_up_prompts();
    if (steps_at_once_ > 1) return advance_pipeline();
    draft_for_streams();
    const std::span<const Assignment> step = scheduler_.plan_step();
    if (!step.empty()) run(step);
    return !step.empty();
  } catch (const std::exception&) {
    // It is not known whose fault this is, nor how far the running jobs had come.
    const Error error = current_error();
    abandon_steps();
    if (scheduler_.running().empty()) fail_all(error);
    while (!scheduler_.running().empty()) {
      fail_job(static_cast<Job&>(*scheduler_.running().back()), error);
    }
    return true;
  }
}

void Batcher::catch_up_prompts() {
  for (Task* task : scheduler_.running()) {
    if (!task->is_streaming && !task->is_busy) memory_.catch_up(static_cast<Job&>(*task));
  }
}

void Batcher::draft_for_streams() {
  if (!speculator_) return;
  std::vector<DraftWish> wishes;
  for (Task* task : scheduler_.running()) {
    // A step that reads a prompt is bound by arithmetic, so a draft would not be cheap in it.
    if (!task->is_streaming || task->runs_alone) return;
    if (auto wish = static_cast<Job&>(*task).draft_wish(scheduler_.draft_share())) {
      wishes.push_back(*wish);
    }
  }
  if (wishes.empty()) return;
  speculator_->propose(wishes, static_cast<int>(scheduler_.running().size()));
  for (Task* task : scheduler_.running()) static_cast<Job&>(*task).update_task();
}

void Batcher::prepare(std::span<const Assignment> assignments, Step& step) {
  step.stopwatch = {};
  step.assignments.assign(assignments.begin(), assignments.end());
  step.pieces.clear();
  step.tokens = step.prompt_tokens = 0;
  CandidateCount needed;
  for (const Assignment& assignment : assignments) {
    Job& job = job_of(assignment);
    step.pieces.push_back(job.piece(assignment));
    step.tokens += assignment.tokens + assignment.draft;
    if (!job.has_read_prompt()) step.prompt_tokens += assignment.tokens;
    if (step.pieces.back().outputs > 0) needed.add(job.candidates_needed(assignment));
    if (!job.source().empty() && job.state()->position() == 0) {
      runner_.encode(*job.state(), job.source());
    }
  }
  step.candidates = needed.within(runner_.vocabulary_size());
}

void Batcher::run(std::span<const Assignment> assignments) {
  StepResults results;
  try {
    prepare(assignments, step_);
    results = runner_.run(step_.pieces, step_.candidates);
  } catch (const std::exception&) {
    return recover(assignments, current_error());
  }
  conclude(step_, results);
}

bool Batcher::advance_pipeline() {
  if (std::ssize(under_way_) < steps_at_once_) {
    if (const std::span<const Assignment> step = scheduler_.plan_step(); !step.empty()) {
      submit(step);
      return true;
    }
  }
  if (under_way_.empty()) return false;
  collect();
  hear_readers();
  return true;
}

void Batcher::submit(std::span<const Assignment> assignments) {
  Step& step = under_way_.emplace_back();
  try {
    prepare(assignments, step);
    runner_.submit(step.pieces, step.candidates);
  } catch (const std::exception&) {
    under_way_.pop_back();
    return recover(assignments, current_error());
  }
  for (const Assignment& assignment : assignments) assignment.task->is_busy = true;
}

Batcher::Step Batcher::take_oldest() {
  Step step = std::move(under_way_.front());
  under_way_.pop_front();
  for (const Assignment& assignment : step.assignments) assignment.task->is_busy = false;
  return step;
}

void Batcher::collect() {
  const Step step = take_oldest();
  StepResults results;
  try {
    results = runner_.collect();
  } catch (const std::exception&) {
    return recover(step.assignments, current_error());
  }
  conclude(step, results);
}

void Batcher::abandon_steps() {
  while (!under_way_.empty()) {
    const Step step = take_oldest();
    try {
      runner_.collect();
    } catch (const std::exception& error) {
      log(LogLevel::Debug, "an abandoned step failed: {}", error.what());
    }
    // Their slots are ahead of their positions, so the prefix cache must not get them.
    for (const Assignment& assignment : step.assignments) job_of(assignment).give_up_state();
  }
}

void Batcher::conclude(const Step& step, const StepResults& results) {
  absorb(step, {results, row_width_, step.candidates});
  const double seconds = step.stopwatch.seconds();
  scheduler_.record_step(step.tokens, seconds);
  if (speculator_ && step.prompt_tokens == 0) speculator_->record_step(step.tokens, seconds);
  // Where steps overlap, the time counts once.
  const double own_seconds = std::min(seconds, std::exchange(since_last_step_, {}).seconds());
  ++counters_.steps;
  counters_.prompt_seconds += own_seconds * step.prompt_tokens / step.tokens;
  counters_.generation_seconds += own_seconds * (step.tokens - step.prompt_tokens) / step.tokens;
}

void Batcher::absorb(const Step& ended, OutputRows rows) {
  const std::span<const Assignment> step = ended.assignments;
  for (size_t i = 0; i < step.size(); ++i) {
    Job& job = job_of(step[i]);
    const size_t row_count = ended.pieces[i].outputs + ended.pieces[i].spans.size();
    const bool reads_prompt = !job.has_read_prompt();
    std::optional<Error> fault;
    try {
      const int accepted = job.absorb(step[i], rows, scratch_, counters_);
      if (speculator_ && step[i].draft > 0) {
        speculator_->record_outcome(job.latest_draft(), step[i].draft, accepted);
      }
      if (!job.has_finished()) memory_.share_progress(job, reads_prompt);
    } catch (const std::exception&) {
      fault = current_error();
    }
    if (fault) {
      fail_job(job, *fault);
    } else if (job.has_finished()) {
      retire(job);
    }
    rows.first += row_count;
  }
}

void Batcher::recover(std::span<const Assignment> step, const Error& error) {
  if (step.size() == 1) return fail_job(job_of(step[0]), error);
  // The step may have left any of their states half written. Each starts again, alone, so that
  // only one that is the cause fails.
  log(LogLevel::Warning, "a step failed, and its requests will run one by one: {}", error.what());
  for (const Assignment& assignment : step) {
    Job& job = job_of(assignment);
    job.become_suspect();
    job.give_up_state();
    scheduler_.requeue(job);
  }
}

const EngineCounters& Batcher::count() {
  retry_until_allocated([&] { memory_.settle(scheduler_.running()); });
  counters_.running_requests = static_cast<int>(scheduler_.running().size());
  counters_.waiting_requests = scheduler_.waiting_count();
  counters_.preemptions = scheduler_.preemptions();
  return counters_;
}

}  // namespace myna
