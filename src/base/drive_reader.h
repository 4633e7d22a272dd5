// Reading tensors from the drive without making their file's pages resident.
#pragma once

#include <array>
#include <vector>

#include "base/file.h"

namespace myna {

/// While one exists, tensors that its thread reads from mapped files come through it. That reaches
/// through any view of a checkpoint (stacked, sliced, converted), none of which has to know.
class DriveReader {
 public:
  DriveReader();
  ~DriveReader();
  DriveReader(const DriveReader&) = delete;
  DriveReader& operator=(const DriveReader&) = delete;

  /// Null if the thread has none.
  static DriveReader* of_this_thread();

  /// A copy, somewhere in `scratch`, of a range of the file's mapping, which is not touched.
  const std::byte* read(const MappedFile& file, std::span<const std::byte> range,
                        std::vector<std::byte>& scratch);

  /// All that came from the drive, with what alignment and reading ahead added.
  size_t bytes_read() const { return bytes_read_; }

 private:
  /// A part of a file that was read for a short range, and may also hold the next ones.
  struct Window {
    const MappedFile* file = nullptr;
    size_t begin = 0;
    size_t end = 0;
    const std::byte* data = nullptr;
    std::vector<std::byte> memory;
  };

  const Window& window_for(const MappedFile& file, size_t begin, size_t end);
  const std::byte* fetch(const MappedFile& file, size_t begin, size_t end,
                         std::vector<std::byte>& memory);

  DriveReader* outer_;
  std::array<Window, 3> windows_;  ///< A row may come from codes, scales and zero points.
  size_t windows_opened_ = 0;
  size_t bytes_read_ = 0;
};

}  // namespace myna
