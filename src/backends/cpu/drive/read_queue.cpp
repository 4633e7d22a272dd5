#include "backends/cpu/drive/read_queue.h"

#include <algorithm>
#include <iterator>

#include "base/drive_reader.h"
#include "base/error.h"

namespace myna::cpu {
namespace {

/// Enough to keep a drive busy, and few enough that a needed read does not wait long behind them.
constexpr int most_running_for_guess = 4;

}  // namespace

ReadQueue::ReadQueue() {
  try {
    for (int i = 0; i < thread_count; ++i) threads_.emplace_back([this] { serve(); });
  } catch (const std::system_error& error) {
    stop();
    fail(ErrorKind::System, "cannot start the threads that read the drive: {}", error.what());
  }
}

ReadQueue::~ReadQueue() { stop(); }

void ReadQueue::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  added_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ReadQueue::add(ReadTicket& ticket, Urgency urgency, Read read) {
  std::unique_lock lock(mutex_);
  (urgency == Urgency::Needed ? needed_ : guessed_).push_back({&ticket, std::move(read)});
  ++ticket.unfinished_;
  const bool starts = can_start();
  lock.unlock();
  if (starts) added_.notify_one();
}

void ReadQueue::hurry(const ReadTicket& ticket) {
  const std::lock_guard lock(mutex_);
  const auto own = std::stable_partition(guessed_.begin(), guessed_.end(),
                                         [&](const Job& job) { return job.ticket != &ticket; });
  if (own == guessed_.end()) return;
  needed_.insert(needed_.end(), own, guessed_.end());
  guessed_.erase(own, guessed_.end());
  added_.notify_all();
}

void ReadQueue::drop(std::deque<Job>& jobs) {
  for (const Job& job : jobs) {
    job.ticket->is_spoiled_ = true;
    --job.ticket->unfinished_;
  }
  jobs.clear();
}

void ReadQueue::drop_guesses() {
  const std::lock_guard lock(mutex_);
  drop(guessed_);
}

void ReadQueue::wait(const ReadTicket& ticket) {
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return !ticket.is_busy(); });
  if (ticket.failure_) std::rethrow_exception(ticket.failure_);
}

void ReadQueue::clear() {
  std::unique_lock lock(mutex_);
  drop(needed_);
  drop(guessed_);
  finished_.wait(lock, [&] { return running_ == 0; });
}

bool ReadQueue::can_start() const {
  return !needed_.empty() || (!guessed_.empty() && running_ < most_running_for_guess);
}

void ReadQueue::serve() {
  std::unique_ptr<Scratch> scratch;
  std::unique_lock lock(mutex_);
  while (true) {
    added_.wait(lock, [&] { return is_stopping_ || can_start(); });
    if (is_stopping_) return;
    std::deque<Job>& jobs = needed_.empty() ? guessed_ : needed_;
    const Job job = std::move(jobs.front());
    jobs.pop_front();
    ++running_;
    lock.unlock();

    DriveReader reader;
    std::exception_ptr failure;
    try {
      if (!scratch) scratch = std::make_unique_for_overwrite<Scratch>();
      job.read(*scratch);
    } catch (...) {
      failure = std::current_exception();
    }
    bytes_read_ += reader.bytes_read();

    lock.lock();
    if (failure) {
      job.ticket->failure_ = std::move(failure);
      job.ticket->is_spoiled_ = true;
    }
    --running_;
    if (--job.ticket->unfinished_ == 0 || running_ == 0) finished_.notify_all();
  }
}

}  // namespace myna::cpu
