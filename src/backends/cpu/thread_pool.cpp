#include "backends/cpu/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"

namespace myna::cpu {
namespace {

// Long enough to bridge the sampling between two steps, which a wake-up would slow.
constexpr auto spin_time = std::chrono::milliseconds(2);
constexpr int spins_between_yields = 256;

/// Spins a while, then lets any thread that waits for this core have it. Gives `ready()`.
template <class Ready>
bool spin_for(Ready&& ready) {
  for (int i = 0; i < spins_between_yields; ++i) {
    if (ready()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  std::this_thread::yield();
  return ready();
}

}  // namespace

ThreadPool::ThreadPool(int threads) : size_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread)
      workers_.emplace_back([this, thread] { serve(thread); });
  } catch (const std::system_error& error) {
    stop();
    fail(ErrorKind::System, "cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  ++alarm_;
  alarm_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int count, int longest, const void* context, Call call) {
  if (size_ == 1 || count <= 1) {
    for (int begin = 0; begin < count; begin += longest)
      call(context, begin, std::min(begin + longest, count), 0);
    return;
  }
  bounds_.assign(1, 0);
  for (int left = count; left > 0; bounds_.push_back(count - left))
    left -= std::clamp(left * 2 / (3 * size_), 1, longest);
  const int ranges = static_cast<int>(bounds_.size()) - 1;
  context_ = context;
  call_ = call;
  unfinished_.store(ranges, std::memory_order_relaxed);
  ranges_left_ = ranges;
  if (sleepers_ > 0) {
    ++alarm_;
    alarm_.notify_all();
  }
  take_items(0);
  while (!spin_for([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::take_items(int thread) {
  int done = 0;
  for (; ranges_left_.load(std::memory_order_relaxed) > 0; ++done) {
    const int left = ranges_left_.fetch_sub(1, std::memory_order_acquire);
    if (left <= 0) break;
    try {
      call_(context_, bounds_.end()[-left - 1], bounds_.end()[-left], thread);
    } catch (...) {
      const std::lock_guard lock(failure_mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }
  if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
}

void ThreadPool::serve(int thread) {
  const auto called = [&] { return ranges_left_ > 0 || stopping_; };
  while (!stopping_) {
    take_items(thread);
    const auto bedtime = std::chrono::steady_clock::now() + spin_time;
    while (!spin_for(called)) {
      if (std::chrono::steady_clock::now() < bedtime) continue;
      const uint32_t alarm = alarm_;
      ++sleepers_;
      if (!called()) alarm_.wait(alarm);
      --sleepers_;
      break;
    }
  }
}

}  // namespace myna::cpu
