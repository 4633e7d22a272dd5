// Memory on the device, and memory of the host that the device copies to and from.
#pragma once

#include <deque>

#include "backends/vulkan/context.h"

namespace myna::vulkan {

/// A place in a buffer, as copies name it and as shaders do.
struct Place {
  VkBuffer buffer = nullptr;
  uint64_t offset = 0;
  uint64_t address = 0;

  Place operator+(uint64_t bytes) const { return {buffer, offset + bytes, address + bytes}; }
};

class Buffer {
 public:
  enum class Side { Device, Host };

  Buffer(const Context& context, uint64_t bytes, Side side);

  uint64_t size() const { return size_; }
  Place start() const { return {buffer_.get(), 0, address_}; }
  /// Only on the host's side.
  std::byte* data() const { return data_; }

 private:
  uint64_t size_;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  uint64_t address_ = 0;
  std::byte* data_ = nullptr;
};

/// Deals out device memory that lives as long as it does. Drivers limit the number of allocations
/// as well as their size, so small requests share one.
class Arena {
 public:
  explicit Arena(const Context& context) : context_(context) {}

  Place take(uint64_t bytes);

 private:
  const Context& context_;
  std::deque<Buffer> buffers_;
  Place next_;
  uint64_t left_ = 0;
};

}  // namespace myna::vulkan
