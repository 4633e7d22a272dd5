#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace myna {
namespace {

[[noreturn]] void fail_to_read(const std::filesystem::path& path, int code) {
  fail(code == ENOENT ? ErrorKind::NotFound : ErrorKind::System, "cannot read {}: {}",
       path.string(), std::strerror(code));
}

class ReadDescriptor {
 public:
  explicit ReadDescriptor(const std::filesystem::path& path)
      : number_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (number_ < 0) fail_to_read(path, errno);
  }
  ~ReadDescriptor() {
    if (number_ >= 0) ::close(number_);
  }
  ReadDescriptor(const ReadDescriptor&) = delete;
  ReadDescriptor& operator=(const ReadDescriptor&) = delete;
  int number() const { return number_; }
  int give_up() { return std::exchange(number_, -1); }

 private:
  int number_;
};

}  // namespace

std::string read_file(const std::filesystem::path& path, size_t max_bytes) {
  const ReadDescriptor file(path);
  std::string text;
  std::array<char, 65536> buffer;
  while (const ssize_t count = ::read(file.number(), buffer.data(), buffer.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_read(path, errno);
    text.append(buffer.data(), count);
    if (text.size() > max_bytes) {
      fail("{} is larger than the limit of {} bytes", path.string(), max_bytes);
    }
  }
  return text;
}

MappedFile::MappedFile(std::filesystem::path path) : path_(std::move(path)) {
  ReadDescriptor file(path_);
  struct stat status {};
  if (::fstat(file.number(), &status) != 0) fail_to_read(path_, errno);
  if (S_ISDIR(status.st_mode)) fail_to_read(path_, EISDIR);
  if (status.st_size == 0) return;
  void* start = ::mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED) fail_to_read(path_, errno);
  bytes_ = {static_cast<const std::byte*>(start), static_cast<size_t>(status.st_size)};
  descriptor_ = file.give_up();
  // The mapping ignores this flag. A file system that refuses it reads through the page cache.
  ::fcntl(descriptor_, F_SETFL, O_DIRECT);
}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
  ::munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  ::close(descriptor_);
}

size_t MappedFile::read_directly(size_t offset, std::span<std::byte> buffer) const {
  bool may_be_direct = true;
  size_t done = 0;
  while (done < buffer.size() && offset + done < bytes_.size()) {
    const ssize_t count = ::pread(descriptor_, buffer.data() + done, buffer.size() - done,
                                  static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count > 0) {
      done += count;
    } else if (errno == EINVAL && std::exchange(may_be_direct, false)) {
      ::fcntl(descriptor_, F_SETFL, 0);  // The drive's blocks are larger than our unit.
    } else if (errno != EINTR) {
      fail_to_read(path_, errno);
    }
  }
  return done;
}

void MappedFile::release(std::span<const std::byte> range) const {
  if (range.empty()) return;
  // A fault maps up to a huge page around the byte that was read, so all of that is dropped.
  constexpr uintptr_t reach = uintptr_t{2} << 20;
  const auto address = [](const std::byte* at) { return reinterpret_cast<uintptr_t>(at); };
  const uintptr_t begin = std::max(address(range.data()) / reach * reach, address(bytes_.data()));
  const uintptr_t end = std::min((address(range.data()) + range.size() + reach - 1) / reach * reach,
                                 address(bytes_.data()) + bytes_.size());
  ::madvise(reinterpret_cast<void*>(begin), end - begin, MADV_DONTNEED);
}

}  // namespace myna
