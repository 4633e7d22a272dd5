// Spoils one read at a given place of a file; see injection.py. The first setting is its error,
// and the second makes every read fail.
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

extern "C" ssize_t pread(int descriptor, void* bytes, size_t count, off_t offset) {
  static auto* const control =
      static_cast<long*>(mmap(nullptr, 3 * sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED,
                              open(std::getenv("COUNTDOWN"), O_RDWR), 0));
  if (__atomic_sub_fetch(control, 1, __ATOMIC_RELAXED) != 0 && control[2] == 0)
    return syscall(SYS_pread64, descriptor, bytes, count, offset);
  errno = control[1];
  return -1;
}
