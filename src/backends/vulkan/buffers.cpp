#include "backends/vulkan/buffers.h"

#include <algorithm>
#include <vector>

#include "base/error.h"

namespace myna::vulkan {
namespace {

/// The memory types to try, best first.
std::vector<uint32_t> memory_types(const Hardware& hardware, uint32_t allowed, Buffer::Side side) {
  constexpr VkMemoryPropertyFlags mapped =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkMemoryPropertyFlags usual =
      mapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  std::vector<uint32_t> types;
  const auto add_types_with = [&](VkMemoryPropertyFlags wanted) {
    for (uint32_t i = 0; i < hardware.memory.memoryTypeCount; ++i) {
      const VkMemoryPropertyFlags flags = hardware.memory.memoryTypes[i].propertyFlags;
      if ((allowed >> i & 1) != 0 && (flags & wanted) == wanted && (flags & ~usual) == 0) {
        types.push_back(i);
      }
    }
  };
  if (side == Buffer::Side::Host) {
    add_types_with(mapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
    add_types_with(mapped);
    return types;
  }
  add_types_with(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  // All heaps of an integrated device are one memory; a card would crawl if it spilled to the host.
  if (hardware.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU) add_types_with(0);
  return types;
}

Owned<VkDeviceMemory> allocate_for(const Context& context, VkBuffer buffer, Buffer::Side side) {
  VkMemoryRequirements needs{};
  vkGetBufferMemoryRequirements(context.device(), buffer, &needs);
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const Hardware& hardware = context.hardware();
  for (const uint32_t type : memory_types(hardware, needs.memoryTypeBits, side)) {
    if (needs.size >
        hardware.memory.memoryHeaps[hardware.memory.memoryTypes[type].heapIndex].size) {
      continue;
    }
    const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
                                    type};
    try {
      return context.make(vkAllocateMemory, vkFreeMemory, info, "allocating memory");
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::OutOfMemory) throw;
    }
  }
  fail(ErrorKind::OutOfMemory, "the Vulkan device has no room for {} MiB more",
       divide_up(needs.size, 1 << 20));
}

}  // namespace

Buffer::Buffer(const Context& context, uint64_t bytes, Side side)
    : size_(std::max<uint64_t>(bytes, 16)) {
  if (size_ > context.hardware().largest_allocation) {
    fail(ErrorKind::OutOfMemory,
         "a buffer of {} MiB is more than the {} MiB that the Vulkan device allocates at once",
         size_ >> 20, context.hardware().largest_allocation >> 20);
  }
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = size_,
      .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
               VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  buffer_ = context.make(vkCreateBuffer, vkDestroyBuffer, info, "making a buffer");
  memory_ = allocate_for(context, buffer_.get(), side);
  check(vkBindBufferMemory(context.device(), buffer_.get(), memory_.get(), 0), "making a buffer");
  const VkBufferDeviceAddressInfo named{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                        .buffer = buffer_.get()};
  address_ = vkGetBufferDeviceAddress(context.device(), &named);
  if (side == Side::Host) {
    void* mapped = nullptr;
    check(vkMapMemory(context.device(), memory_.get(), 0, VK_WHOLE_SIZE, 0, &mapped),
          "mapping memory");
    data_ = static_cast<std::byte*>(mapped);
  }
}

Place Arena::take(uint64_t bytes) {
  const uint64_t shared_bytes =
      std::min<uint64_t>(16 << 20, context_.hardware().largest_allocation);
  bytes = round_up(std::max<uint64_t>(bytes, 1), 256);
  if (bytes > left_ && bytes > shared_bytes / 4) {
    return buffers_.emplace_back(context_, bytes, Buffer::Side::Device).start();
  }
  if (bytes > left_) {
    next_ = buffers_.emplace_back(context_, shared_bytes, Buffer::Side::Device).start();
    left_ = shared_bytes;
  }
  const Place taken = next_;
  next_ = next_ + bytes;
  left_ -= bytes;
  return taken;
}

}  // namespace myna::vulkan
