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

  /// What the offset, the address and the size of `read_directly` must be multiples of.
  static constexpr size_t direct_unit = 4096;
  /// Reads past the page cache where the file system can, and gives the count, which is short at
  /// the file's end. An error is thrown, where the mapping would end the process with a signal.
  size_t read_directly(size_t offset, std::span<std::byte> buffer) const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;  ///< Kept, since the path may come to name another file.
  std::span<const std::byte> bytes_;
};

}  // namespace myna
