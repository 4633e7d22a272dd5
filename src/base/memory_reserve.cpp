#include "base/memory_reserve.h"

#include <sys/mman.h>

#include <atomic>
#include <new>

namespace myna {
namespace {

/// Never touched, so it counts towards a limit on mappings and takes no physical memory.
constexpr size_t reserve_bytes = size_t{32} << 20;
std::atomic<void*> held_reserve = nullptr;

void spend_reserve() {
  void* reserve = held_reserve.exchange(nullptr);
  if (reserve == nullptr) throw std::bad_alloc();
  ::munmap(reserve, reserve_bytes);
}

}  // namespace

bool hold_memory_reserve() {
  if (held_reserve != nullptr) return true;
  void* reserve =
      ::mmap(nullptr, reserve_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserve == MAP_FAILED) return false;
  if (void* another = held_reserve.exchange(reserve)) ::munmap(another, reserve_bytes);
  std::set_new_handler(spend_reserve);
  return true;
}

}  // namespace myna
