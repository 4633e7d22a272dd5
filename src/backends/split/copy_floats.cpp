#include "backends/split/copy_floats.h"

#include <algorithm>
#include <future>
#include <vector>

#include "base/system.h"

namespace myna {

void copy_floats(std::span<const float> from, float* to) {
  constexpr size_t least_floats_for_thread = size_t{1} << 18;
  static const size_t most_threads = std::clamp(usable_cores() / 2, 1, 8);
  const size_t threads = std::clamp<size_t>(from.size() / least_floats_for_thread, 1, most_threads);
  const auto copy_share = [&](size_t share) {
    const size_t first = from.size() * share / threads, end = from.size() * (share + 1) / threads;
    std::copy(from.data() + first, from.data() + end, to + first);
  };
  std::vector<std::future<void>> others;
  for (size_t share = 1; share < threads; ++share)
    others.push_back(std::async(std::launch::async | std::launch::deferred, copy_share, share));
  copy_share(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace myna
