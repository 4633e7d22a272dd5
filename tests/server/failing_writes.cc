// Spoils one call that creates, writes, syncs or renames an unfinished file; see injection.py. The
// settings are the error that it gives, or else the signal that comes just before it.
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

static bool fails(const char* path) {
  if (std::strstr(path, ".incomplete") == nullptr) return false;
  static auto* const control =
      static_cast<long*>(mmap(nullptr, 3 * sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED,
                              open(std::getenv("COUNTDOWN"), O_RDWR), 0));
  if (__atomic_sub_fetch(control, 1, __ATOMIC_RELAXED) != 0) return false;
  if (control[2] != 0) kill(getpid(), control[2]);
  errno = control[1];
  return control[1] != 0;
}

static bool fails(int descriptor) {
  char link[32], path[4096] = {};
  std::snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof path - 1) > 0 && fails(path);
}

extern "C" int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  return (flags & O_CREAT) && fails(path) ? -1 : syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

extern "C" ssize_t write(int descriptor, const void* bytes, size_t count) {
  return fails(descriptor) ? -1 : syscall(SYS_write, descriptor, bytes, count);
}

extern "C" int fsync(int descriptor) {
  return fails(descriptor) ? -1 : syscall(SYS_fsync, descriptor);
}

extern "C" int rename(const char* from, const char* to) noexcept {
  return fails(from) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}
