#include "engine/batcher.h"

#include <algorithm>

#include "base/log.h"

namespace myna {
namespace {

Job& job_of(const Assignment& assignment) { return static_cast<Job&>(*assignment.task); }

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
    : options_(options),
      runner_(loaded.model, device, options),
      memory_(runner_, loaded.tokenizer.get(), options.prefix_cache_bytes, counters_),
      scheduler_({limits().max_sequences, limits().max_tokens, limits().max_outputs}, memory_) {
  if (const auto& draft = options.speculation.draft_model) {
    EngineOptions sized = options;
    sized.context_length = std::max(options.context_length, limits().max_positions);
    draft_model_ = std::make_unique<DraftModel>(*draft, loaded, device, sized);
  }
}

void Batcher::add(std::unique_ptr<Job> job) {
  job->arrival = arrivals_++;
  Job& added = *jobs_.emplace(job->arrival, std::move(job)).first->second;
  scheduler_.add(added);
}

void Batcher::hear_readers() {
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    Job& job = *(next++)->second;
    job.is_paused = job.channel().is_full();
    if (!job.channel().is_cancelled()) continue;
    job.finish(FinishReason::Cancelled);
    retire(job);
  }
}

void Batcher::fail_all(const Error& error) {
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
  memory_.suspend(job);
  ++counters_.finished_requests;
  finished_.push_back(std::move(jobs_.extract(job.arrival).mapped()));
}

bool Batcher::step() {
  try {
    prepare_running();
    const std::span<const Assignment> step = scheduler_.plan_step();
    if (!step.empty()) run(step);
    return !step.empty();
  } catch (const std::exception&) {
    // It is not known whose fault this is, nor how far the running jobs had come.
    const Error error = current_error();
    if (scheduler_.running().empty()) fail_all(error);
    while (!scheduler_.running().empty()) {
      fail_job(static_cast<Job&>(*scheduler_.running().back()), error);
    }
    return true;
  }
}

void Batcher::prepare_running() {
  for (Task* task : scheduler_.running()) {
    Job& job = static_cast<Job&>(*task);
    if (!job.is_streaming) {
      memory_.catch_up(job);
    } else if (options_.speculation.enabled()) {
      job.speculate(options_.speculation, draft_model_.get(), scheduler_.draft_share());
    }
  }
}

void Batcher::run(std::span<const Assignment> step) {
  const auto start = std::chrono::steady_clock::now();
  pieces_.clear();
  int tokens = 0, prompt_tokens = 0, candidates = 0;
  bool needs_rows = false;
  for (const Assignment& assignment : step) {
    Job& job = job_of(assignment);
    pieces_.push_back(job.piece(assignment));
    tokens += assignment.tokens + assignment.draft;
    if (!job.has_read_prompt()) prompt_tokens += assignment.tokens;
    if (pieces_.back().outputs == 0) continue;
    const int needed = job.candidates_needed(assignment);
    needs_rows |= needed == 0;
    candidates = std::max(candidates, needed);
  }
  candidates = needs_rows ? 0 : std::min(candidates, runner_.vocabulary_size());

  StepResults results;
  try {
    for (const Assignment& assignment : step) {
      Job& job = job_of(assignment);
      if (!job.source().empty() && job.state()->position() == 0) {
        runner_.encode(*job.state(), job.source());
      }
    }
    results = runner_.run(pieces_, candidates);
  } catch (const std::exception&) {
    return recover(step, current_error());
  }
  absorb(step, results, candidates);

  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  scheduler_.record_step(tokens, time.count());
  ++counters_.steps;
  counters_.prompt_seconds += time.count() * prompt_tokens / tokens;
  counters_.generation_seconds += time.count() * (tokens - prompt_tokens) / tokens;
}

void Batcher::absorb(std::span<const Assignment> step, const StepResults& results, int candidates) {
  OutputRows rows{results, static_cast<size_t>(runner_.vocabulary_size()),
                  static_cast<size_t>(candidates), 0};
  for (size_t i = 0; i < step.size(); rows.first += pieces_[i++].outputs) {
    Job& job = job_of(step[i]);
    const bool reads_prompt = !job.has_read_prompt();
    try {
      job.absorb(step[i], rows, scratch_, counters_);
      if (reads_prompt && !job.has_finished()) memory_.share_progress(job);
    } catch (const std::exception&) {
      fail_job(job, current_error());
      continue;
    }
    if (job.has_finished()) retire(job);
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
  memory_.settle(scheduler_.running());
  counters_.running_requests = static_cast<int>(scheduler_.running().size());
  counters_.waiting_requests = scheduler_.waiting_count();
  counters_.preemptions = scheduler_.preemptions();
  return counters_;
}

}  // namespace myna
