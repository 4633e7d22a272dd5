// Threads that share out the items of one loop at a time. They spin briefly, then sleep.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace myna::cpu {

/// A loop ends when its items are done, not when every thread has turned up, so a thread that the
/// system has put aside delays no one unless it holds items.
class ThreadPool {
 public:
  /// The calling thread is one of them.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return size_; }

  /// Calls `work(begin, end, thread)` on ranges that cover `count` items, and rethrows what it
  /// threw. Ranges shrink from `longest` towards the end, so that the threads finish together.
  template <class Work>
  void for_ranges(int count, int longest, Work&& work) {
    run(count, longest, &work, [](const void* context, int begin, int end, int thread) {
      (*static_cast<const std::remove_reference_t<Work>*>(context))(begin, end, thread);
    });
  }

  /// Calls `work(item, thread)` for each.
  template <class Work>
  void for_each(int count, Work&& work) {
    for_ranges(count, 1, [&](int item, int, int thread) { work(item, thread); });
  }

 private:
  using Call = void (*)(const void* context, int begin, int end, int thread);

  void run(int count, int longest, const void* context, Call call);
  void take_items(int thread);
  void serve(int thread);
  void stop();

  int size_;
  /// A thread claims a range by subtracting one, which never has to be tried again. Holding one is
  /// what makes the fields below safe to read.
  alignas(64) std::atomic<int> ranges_left_ = 0;
  alignas(64) std::vector<int> bounds_;
  const void* context_ = nullptr;
  Call call_ = nullptr;
  alignas(64) std::atomic<int> unfinished_ = 0;
  alignas(64) std::atomic<int> sleepers_ = 0;
  std::atomic<uint32_t> alarm_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::vector<std::thread> workers_;
};

}  // namespace myna::cpu
