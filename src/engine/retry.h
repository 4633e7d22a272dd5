// For the engine's own bookkeeping, where running out of memory is no request's fault.
#pragma once

#include <chrono>
#include <new>
#include <thread>

namespace myna {

/// Repeats work that is safe to repeat until the little memory that it needs is there.
template <class Work>
decltype(auto) retry_until_allocated(Work work) {
  while (true) {
    try {
      return work();
    } catch (const std::bad_alloc&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

}  // namespace myna
