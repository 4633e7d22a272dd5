// Threads that keep many reads of the drive in flight, and convert what they have read.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "backends/cpu/machine.h"

namespace myna::cpu {

/// Reads that are waited for together. It must outlive them.
class ReadTicket {
 public:
  bool is_busy() const { return unfinished_ > 0; }
  /// Whether a read failed or was dropped.
  bool is_spoiled() const { return is_spoiled_; }
  /// Only while it is not busy.
  void renew() {
    is_spoiled_ = false;
    failure_ = nullptr;
  }

 private:
  friend class ReadQueue;

  std::atomic<int> unfinished_ = 0;
  std::atomic<bool> is_spoiled_ = false;
  std::exception_ptr failure_;
};

/// A read calls `TensorData::rows`, which on these threads goes to the drive. Blocking reads on
/// threads, and not io_uring, because views compute as they read and containers often forbid it.
class ReadQueue {
 public:
  using Read = std::function<void(Scratch&)>;
  /// A guess only starts when the drive is about to fall idle.
  enum class Urgency { Needed, Guessed };
  static constexpr int thread_count = 12;

  ReadQueue();
  ~ReadQueue();
  ReadQueue(const ReadQueue&) = delete;
  ReadQueue& operator=(const ReadQueue&) = delete;

  void add(ReadTicket& ticket, Urgency urgency, Read read);
  /// Makes the ticket's guessed reads needed ones.
  void hurry(const ReadTicket& ticket);
  /// Those that have not started.
  void drop_guesses();
  /// Rethrows what one of the reads threw.
  void wait(const ReadTicket& ticket);
  /// Drops all that has not started, and waits for the rest.
  void clear();

  size_t bytes_read() const { return bytes_read_; }

 private:
  struct Job {
    ReadTicket* ticket;
    Read read;
  };

  bool can_start() const;
  void serve();
  void stop();
  static void drop(std::deque<Job>& jobs);

  std::mutex mutex_;
  std::condition_variable added_, finished_;
  std::deque<Job> needed_, guessed_;
  int running_ = 0;
  bool is_stopping_ = false;
  std::atomic<size_t> bytes_read_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace myna::cpu
