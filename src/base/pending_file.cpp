#include "base/pending_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/log.h"

namespace myna {
namespace {

[[noreturn]] void fail_to_write(const std::filesystem::path& path, int code) {
  fail(ErrorKind::System, "cannot write {}: {}", path.string(), std::strerror(code));
}

/// On a file system without locks, writers go unguarded rather than not at all.
void wait_for_lock(int descriptor, const std::filesystem::path& path) {
  if (::flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  log(LogLevel::Info, "waiting for another process, which holds {}", path.string());
  while (::flock(descriptor, LOCK_EX) != 0 && errno == EINTR) continue;
}

bool is_still_named(int descriptor, const std::filesystem::path& path) {
  struct stat held {
  }, named{};
  return ::fstat(descriptor, &held) == 0 && ::stat(path.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

std::filesystem::path partial_path_for(const std::filesystem::path& target) {
  struct stat status {};
  if (::stat(target.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    fail("cannot write {}: it exists and is not a regular file", target.string());
  }
  return target.string() + ".incomplete";
}

/// Makes a rename durable, where the file system can.
void sync_folder(const std::filesystem::path& folder) {
  const int descriptor = ::open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

}  // namespace

FileLock::FileLock(const std::filesystem::path& path) {
  while (true) {
    descriptor_ =
        ::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (descriptor_ < 0) fail_to_write(path, errno);
    wait_for_lock(descriptor_, path);
    // The last holder may have renamed or removed the file.
    if (is_still_named(descriptor_, path)) return;
    ::close(descriptor_);
  }
}

FileLock::~FileLock() { ::close(descriptor_); }

PendingFile::PendingFile(std::filesystem::path target, Mode mode)
    : target_(std::move(target)),
      partial_(partial_path_for(target_)),
      mode_(mode),
      lock_(partial_) {
  if (mode == Mode::Fresh) clear();
  const off_t end = ::lseek(lock_.descriptor(), 0, SEEK_END);
  if (end < 0) fail_to_write(target_, errno);
  size_ = end;
}

PendingFile::~PendingFile() {
  if (!committed_ && (mode_ == Mode::Fresh || size_ == 0)) ::unlink(partial_.c_str());
}

void PendingFile::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(lock_.descriptor(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_write(target_, errno);
    bytes = bytes.subspan(count);
    size_ += count;
  }
}

void PendingFile::clear() {
  if (::ftruncate(lock_.descriptor(), 0) != 0) fail_to_write(target_, errno);
  size_ = 0;
}

void PendingFile::sync() {
  if (::fsync(lock_.descriptor()) != 0) fail_to_write(target_, errno);
}

void PendingFile::commit() {
  sync();
  if (::rename(partial_.c_str(), target_.c_str()) != 0) fail_to_write(target_, errno);
  committed_ = true;
  sync_folder(target_.parent_path());
}

void write_file_atomically(const std::filesystem::path& path, std::string_view bytes) {
  PendingFile file(path);
  file.append(std::as_bytes(std::span(bytes)));
  file.commit();
}

}  // namespace myna
