// What a Vulkan device offers, and opening it with the features that the shaders use.
#pragma once

#include <vulkan/vulkan.h>

#include <optional>
#include <string>
#include <vector>

namespace myna::vulkan {

/// What a subgroup multiplies at once: m by k halves with k by n halves, into floats.
struct MatrixShape {
  uint32_t m, n, k;
};

struct Hardware {
  VkPhysicalDevice handle = nullptr;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::string driver;
  uint64_t largest_allocation = 0;
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
  bool reports_budget = false;
  uint32_t most_threads = 0;  ///< In a group.
  /// The size of subgroup that shaders may ask for, or 0. The next two need one.
  uint32_t lanes = 0;
  bool has_dot_products = false;
  std::optional<MatrixShape> matrices;
  /// What the shaders need and the device lacks; empty if it can run them.
  std::string lacks;

  size_t shared_bytes() const { return properties.limits.maxComputeSharedMemorySize; }
  bool is_software() const { return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU; }
};

/// Discrete cards come first, then integrated ones, then software, and last what cannot be used.
std::vector<Hardware> find_hardware(VkInstance instance);

VkResult open_hardware(const Hardware& hardware, VkDevice* device);

}  // namespace myna::vulkan
