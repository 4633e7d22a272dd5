#include "backends/cpu/thread_pool.h"

#include <chrono>
#include <ctime>

#include "support/errors.h"

namespace myna::cpu {
namespace {

TEST(ThreadPools, GiveEachItemToOneThreadOnce) {
  ThreadPool pool(5);
  for (const int count : {0, 1, 2, 7, 1000}) {
    std::vector<std::atomic<int>> visits(count);
    std::atomic<bool> within_limits = true;
    pool.for_ranges(count, 9, [&](int begin, int end, int thread) {
      if (end - begin > 9 || thread >= pool.size()) within_limits = false;
      for (int item = begin; item < end; ++item) ++visits[item];
    });
    EXPECT_TRUE(within_limits);
    EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), count);
  }
}

TEST(ThreadPools, PassOnAFailureAndStayUsable) {
  ThreadPool pool(3);
  EXPECT_ERROR(pool.for_each(50, [](int item, int) { require(item != 31, "item {}", item); }),
               "item 31");
  std::atomic<int> sum = 0;
  pool.for_each(10, [&](int item, int) { sum += item; });
  EXPECT_EQ(sum, 45);
}

TEST(ThreadPools, SleepWhileIdleAndWakeForWork) {
  using namespace std::chrono_literals;
  ThreadPool pool(3);
  pool.for_each(9, [](int, int) {});
  // On a busy machine the threads may take a while to get to sleep.
  const auto is_idle = [] {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(50ms);
    return std::clock() - before < CLOCKS_PER_SEC / 2000;
  };
  int tries = 0;
  while (tries < 40 && !is_idle()) ++tries;
  EXPECT_LT(tries, 40);

  // No item ends until each thread holds one.
  std::atomic<int> arrived = 0;
  pool.for_each(3, [&](int, int) {
    for (++arrived; arrived < 3;) std::this_thread::yield();
  });
}

}  // namespace
}  // namespace myna::cpu
