// Carries one request's events from the engine's thread to its reader, and the reader's wishes
// back.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "engine/request.h"

namespace myna {

/// Tells the engine's thread that a request came, was cancelled, or may go on.
class Doorbell {
 public:
  void ring();
  /// Whether it has rung since the last call.
  bool answer() { return rung_.exchange(false); }
  /// Sleeps until `answer` would give true.
  void wait();

 private:
  std::mutex mutex_;
  std::condition_variable condition_;
  std::atomic<bool> rung_ = false;
};

class EventChannel {
 public:
  EventChannel(std::shared_ptr<Doorbell> doorbell, size_t max_unread_bytes,
               std::function<void()> on_event);

  // For the engine.
  void push(Event event);
  bool is_cancelled() const { return cancelled_; }
  bool is_full() const { return full_; }

  // For the reader.
  std::optional<Event> pop(std::chrono::milliseconds timeout);
  void cancel();

 private:
  std::shared_ptr<Doorbell> doorbell_;
  size_t max_unread_bytes_;
  std::function<void()> on_event_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> full_ = false;

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Event> events_;
  size_t unread_bytes_ = 0;
};

}  // namespace myna
