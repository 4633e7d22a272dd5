#include "backends/cpu/thread_pool.h"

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

}  // namespace
}  // namespace myna::cpu
