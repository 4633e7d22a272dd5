#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/system.h"

namespace myna {

PageBuffer::PageBuffer(size_t size, Pages pages) : size_(size) {
  if (size == 0) return;
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) {
    fail(ErrorKind::OutOfMemory, "cannot reserve {} MiB of memory: {}", size >> 20,
         std::strerror(errno));
  }
  data_ = static_cast<std::byte*>(start);
  ::madvise(start, size, pages == Pages::Huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

PageBuffer::~PageBuffer() {
  if (data_ != nullptr) ::munmap(data_, size_);
}

size_t available_memory() {
  int64_t bytes = read_system_number("/proc/meminfo", "MemAvailable:").value_or(0) * 1024;
  for (const std::string& group : control_group_folders("memory")) {
    const auto limit = read_system_number(group + "/memory.max");
    const auto old_limit = read_system_number(group + "/memory.limit_in_bytes");
    if (!limit && !old_limit) continue;
    // Cached file pages count towards the limit but give way, so only anonymous ones are used.
    const auto used = read_system_number(group + "/memory.stat", limit ? "anon " : "total_rss ");
    bytes = std::min(bytes, (limit ? *limit : *old_limit) - used.value_or(0));
  }
  return std::max<int64_t>(bytes, 0);
}

size_t peak_resident_memory() {
  return read_system_number("/proc/self/status", "VmHWM:").value_or(0) * 1024;
}

void reset_peak_resident_memory() { std::ofstream("/proc/self/clear_refs") << "5"; }

}  // namespace myna
