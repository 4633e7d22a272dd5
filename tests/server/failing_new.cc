// Makes one allocation fail; see injection.py. The settings are the least size that counts, and
// whether the program's handler may find memory for a second try.
#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>
#include <new>

void* operator new(std::size_t size) {
  static auto* const control =
      static_cast<long*>(mmap(nullptr, 3 * sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED,
                              open(std::getenv("COUNTDOWN"), O_RDWR), 0));
  const bool counts = static_cast<long>(size) >= control[1];
  if (counts && __atomic_sub_fetch(control, 1, __ATOMIC_RELAXED) == 0) {
    if (control[2] == 0 || std::get_new_handler() == nullptr) throw std::bad_alloc();
    std::get_new_handler()();
  }
  if (void* memory = std::malloc(size > 0 ? size : 1)) return memory;
  throw std::bad_alloc();
}
