// Reading files. Every error names the file and the cause.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

namespace myna {

/// The bytes of a file or a pipe.
std::string read_file(const std::filesystem::path& path, size_t max_bytes = size_t{512} << 20);

/// A whole file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(std::filesystem::path path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  /// Takes a range out of resident memory. It stays readable.
  void release(std::span<const std::byte> range) const;

 private:
  std::filesystem::path path_;
  std::span<const std::byte> bytes_;
};

}  // namespace myna
