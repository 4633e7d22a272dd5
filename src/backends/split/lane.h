// A thread that does one device's work in the order in which it was handed over.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace myna {

class Lane {
 public:
  Lane() : thread_([this] { serve(); }) {}
  /// Finishes the work that it has.
  ~Lane();

  /// `work` must not throw.
  void add(std::function<void()> work);

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace myna
