// Large buffers, and how much memory the process has and uses.
#pragma once

#include <cstddef>
#include <utility>

namespace myna {

/// Zeroed, page-aligned memory that becomes resident only where it is touched.
class PageBuffer {
 public:
  /// Huge pages suit buffers that are used in full; they would make a sparse one resident.
  enum class Pages { Small, Huge };

  PageBuffer() = default;
  explicit PageBuffer(size_t size, Pages pages = Pages::Small);
  ~PageBuffer();
  PageBuffer(PageBuffer&& other) noexcept { *this = std::move(other); }
  PageBuffer& operator=(PageBuffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

/// Bytes that can still be used without swapping, within the control group's limit.
size_t available_memory();
size_t peak_resident_memory();
/// Starts the peak again from what is resident now, where the system allows it.
void reset_peak_resident_memory();

}  // namespace myna
