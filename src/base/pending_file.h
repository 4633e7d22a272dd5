// Writing files so that neither a crash nor another process ever sees half of one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace myna {

/// Creates a file and holds its `flock`, waiting for any other holder. Death releases it.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

/// Grows as TARGET.incomplete, and replaces the target in `commit`. That name is fixed, so the
/// next writer takes over whatever a killed one left.
class PendingFile {
 public:
  /// A resumable file starts with the bytes of an earlier attempt, and keeps them on failure.
  enum class Mode { Fresh, Resumable };

  explicit PendingFile(std::filesystem::path target, Mode mode = Mode::Fresh);
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  const std::filesystem::path& partial_path() const { return partial_; }
  uint64_t size() const { return size_; }

  void append(std::span<const std::byte> bytes);
  void clear();
  /// Waits until the disk has everything. `commit` does so too.
  void sync();
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path partial_;
  Mode mode_;
  FileLock lock_;
  uint64_t size_ = 0;
  bool committed_ = false;
};

void write_file_atomically(const std::filesystem::path& path, std::string_view bytes);

}  // namespace myna
