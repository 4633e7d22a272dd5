// A folder of checked files, within a limit on their size. The least recently used go first.
//
// A file is "MYNASAVE", the version as 8 bytes, the SHA-256 of its name and contents, and then the
// contents. The folder itself is the only index, so processes and models can share one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace myna {

/// One thread may write while another does the rest. It touches no file that it did not name.
class CacheFolder {
 public:
  /// Creates the folder, for its owner alone, if it does not exist.
  CacheFolder(std::filesystem::path path, uint64_t max_bytes);

  const std::filesystem::path& path() const { return path_; }
  /// As of the last `trim`, and what this object has written since.
  uint64_t bytes() const { return bytes_; }
  /// What a file with so many bytes of contents counts for.
  static uint64_t stored_bytes(uint64_t content_bytes);
  /// Files that are written one after another stay together if they take no more than this.
  uint64_t usable_bytes() const { return max_bytes_ / 10 * 9; }

  /// The most recently used first.
  std::vector<std::string> names() const;
  /// Counts as a use. False if the file does not exist.
  bool touch(const std::string& name) const;
  /// Throws if the file is absent or not what was written, and removes a damaged one.
  std::vector<std::byte> read(const std::string& name) const;
  void remove(const std::string& name) const;

  /// The file appears whole or not at all.
  void write(const std::string& name, std::span<const std::byte> contents);
  /// Looks at what the folder holds now, and brings that within the limit.
  void trim(uint64_t room_bytes = 0);

 private:
  std::filesystem::path file(const std::string& name) const;

  std::filesystem::path path_;
  uint64_t max_bytes_;
  uint64_t bytes_ = 0;
};

}  // namespace myna
