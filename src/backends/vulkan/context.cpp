#include "backends/vulkan/context.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "base/error.h"
#include "base/memory.h"

namespace myna::vulkan {
namespace {

/// Waking from a wait costs a few percent of a short step. An integrated device is not polled,
/// since it shares its power with the processor.
constexpr std::chrono::milliseconds longest_poll{4};

Owned<VkInstance> make_instance() {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pApplicationName = "myna",
                                      .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  VkInstance instance = nullptr;
  const VkResult result = vkCreateInstance(&info, nullptr, &instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
    fail(ErrorKind::Unsupported, "no Vulkan driver was found");
  }
  check(result, "starting Vulkan");
  return {instance, [](VkInstance made) { vkDestroyInstance(made, nullptr); }};
}

Hardware choose_hardware(VkInstance instance, int index) {
  const std::vector<Hardware> found = find_hardware(instance);
  if (found.empty()) fail(ErrorKind::Unsupported, "no Vulkan driver found a device");
  if (index < 0 || index >= std::ssize(found)) {
    fail(ErrorKind::NotFound, "there is no vulkan{}: the last device is vulkan{}", index,
         found.size() - 1);
  }
  const Hardware& chosen = found[index];
  if (!chosen.lacks.empty()) {
    fail(ErrorKind::Unsupported, "vulkan{}, {}, lacks {}", index, chosen.properties.deviceName,
         chosen.lacks);
  }
  return chosen;
}

Owned<VkDevice> make_device(const Hardware& hardware) {
  VkDevice device = nullptr;
  check(open_hardware(hardware, &device), "opening the device");
  return {device, [](VkDevice made) { vkDestroyDevice(made, nullptr); }};
}

}  // namespace

void check(VkResult result, std::string_view doing) {
  switch (result) {
    case VK_SUCCESS: return;
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      fail(ErrorKind::OutOfMemory, "the Vulkan driver ran out of memory while {}", doing);
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      fail(ErrorKind::OutOfMemory, "the Vulkan device ran out of memory while {}", doing);
    case VK_ERROR_DEVICE_LOST:
      fail(ErrorKind::System, "the Vulkan device was lost while {}; restart myna", doing);
    default: fail(ErrorKind::System, "Vulkan gave error {} while {}", int{result}, doing);
  }
}

Context::Context(int index)
    : instance_(make_instance()),
      hardware_(choose_hardware(instance_.get(), index)),
      device_(make_device(hardware_)) {
  vkGetDeviceQueue(device(), hardware_.queue_family, 0, &queue_);
}

size_t Context::free_memory() const {
  if (hardware_.is_software()) return available_memory();
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           hardware_.reports_budget ? &budget : nullptr};
  vkGetPhysicalDeviceMemoryProperties2(hardware_.handle, &memory);
  const bool is_shared = hardware_.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  uint64_t bytes = 0;
  for (uint32_t i = 0; i < hardware_.memory.memoryHeapCount; ++i) {
    const VkMemoryHeap& heap = hardware_.memory.memoryHeaps[i];
    const uint64_t allowed = hardware_.reports_budget ? budget.heapBudget[i] : heap.size;
    const uint64_t left = allowed - std::min(allowed, budget.heapUsage[i]);
    if (is_shared) {
      bytes += left;
    } else if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) {
      bytes = std::max(bytes, left);
    }
  }
  return bytes;
}

void Context::run(std::span<const VkCommandBuffer> buffers, VkFence fence) const {
  check(vkResetFences(device(), 1, &fence), "starting work");
  for (const VkCommandBuffer& buffer : buffers) {
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .commandBufferCount = 1,
                            .pCommandBuffers = &buffer};
    const std::scoped_lock lock(queue_mutex_);
    const VkResult result =
        vkQueueSubmit(queue_, 1, &info, &buffer == &buffers.back() ? fence : nullptr);
    // The caller may free what the earlier submissions use.
    if (result != VK_SUCCESS) vkQueueWaitIdle(queue_);
    check(result, "starting work");
  }
  if (hardware_.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) {
    const auto end = std::chrono::steady_clock::now() + longest_poll;
    while (vkGetFenceStatus(device(), fence) == VK_NOT_READY &&
           std::chrono::steady_clock::now() < end) {
    }
  }
  check(vkWaitForFences(device(), 1, &fence, VK_TRUE, UINT64_MAX), "waiting for results");
}

}  // namespace myna::vulkan
