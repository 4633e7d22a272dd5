// Preloaded into the server, makes one allocation fail. The file that COUNTDOWN names holds two
// 64-bit integers, which the test sets: how many allocations until then, and the least size that
// counts.
#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>
#include <new>

void* operator new(std::size_t size) {
  static auto* const control =
      static_cast<long*>(mmap(nullptr, 2 * sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED,
                              open(std::getenv("COUNTDOWN"), O_RDWR), 0));
  const bool counts = static_cast<long>(size) >= control[1];
  if (counts && __atomic_sub_fetch(control, 1, __ATOMIC_RELAXED) == 0) throw std::bad_alloc();
  if (void* memory = std::malloc(size > 0 ? size : 1)) return memory;
  throw std::bad_alloc();
}
