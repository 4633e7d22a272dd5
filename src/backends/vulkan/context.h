// One opened Vulkan device with its queue, and the ownership of what is made on it.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <type_traits>

#include "backends/vulkan/hardware.h"

namespace myna::vulkan {

/// Throws unless the call succeeded. `doing` completes "while ...".
void check(VkResult result, std::string_view doing);

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

constexpr uint64_t divide_up(uint64_t count, uint64_t size) { return (count + size - 1) / size; }
constexpr uint64_t round_up(uint64_t count, uint64_t size) { return divide_up(count, size) * size; }

class Context {
 public:
  /// Discrete cards are numbered first, then integrated ones, and software last.
  explicit Context(int index);

  const Hardware& hardware() const { return hardware_; }
  const VkPhysicalDeviceLimits& limits() const { return hardware_.properties.limits; }
  VkDevice device() const { return device_.get(); }
  /// Of a card's own memory, or of all that an integrated device may use.
  size_t free_memory() const;

  /// Calls a `vkCreate` function. The context must outlive the result.
  template <class Info, class Handle>
  Owned<Handle> make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*,
                                        Handle*),
                     void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                     const Info& info, std::string_view doing) const {
    Handle handle = nullptr;
    check(create(device(), &info, nullptr, &handle), doing);
    return {handle, [destroy, owner = device()](Handle made) { destroy(owner, made, nullptr); }};
  }

  /// Submits the buffers one by one, and waits for the last. Safe to call from several threads.
  void run(std::span<const VkCommandBuffer> buffers, VkFence fence) const;

 private:
  Owned<VkInstance> instance_;
  Hardware hardware_;
  Owned<VkDevice> device_;
  VkQueue queue_ = nullptr;
  mutable std::mutex queue_mutex_;
};

}  // namespace myna::vulkan
