#include "backends/vulkan/context.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/memory.h"

namespace myna::vulkan {
namespace {

/// The features that the shaders use, as a chain that both asks for them and switches them on.
struct Features {
  Features() {
    core.pNext = &of_1_1;
    of_1_1.pNext = &of_1_2;
  }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  std::vector<std::pair<VkBool32*, std::string_view>> needed() {
    return {{&core.features.shaderInt64, "64-bit integers"},
            {&of_1_1.storageBuffer16BitAccess, "16-bit storage"},
            {&of_1_2.bufferDeviceAddress, "buffer addresses"}};
  }

  std::vector<VkBool32*> add_cooperative_matrices() {
    of_1_2.pNext = &matrices;
    return {&matrices.cooperativeMatrix, &of_1_2.shaderFloat16, &of_1_2.vulkanMemoryModel};
  }

  VkPhysicalDeviceCooperativeMatrixFeaturesNV matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_NV};
  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features of_1_1{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features of_1_2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
};

/// Calls one of Vulkan's enumerations for its count, and then for its items.
template <class Item, class Enumerate>
std::vector<Item> enumerated(Enumerate enumerate) {
  uint32_t count = 0;
  enumerate(&count, nullptr);
  std::vector<Item> items(count);
  enumerate(&count, items.data());
  items.resize(count);
  return items;
}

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

bool has_extension(VkPhysicalDevice device, std::string_view name) {
  const auto offered = enumerated<VkExtensionProperties>([&](uint32_t* count, auto items) {
    vkEnumerateDeviceExtensionProperties(device, nullptr, count, items);
  });
  return std::any_of(offered.begin(), offered.end(),
                     [&](const auto& extension) { return extension.extensionName == name; });
}

void choose_queue(Hardware& hardware) {
  const auto families = enumerated<VkQueueFamilyProperties>([&](uint32_t* count, auto items) {
    vkGetPhysicalDeviceQueueFamilyProperties(hardware.handle, count, items);
  });
  for (uint32_t i = 0; i < families.size(); ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
    hardware.queue_family = i;
    hardware.timestamp_bits = families[i].timestampValidBits;
    return;
  }
  hardware.lacks = "a compute queue";
}

bool offers_cooperative_matrices(VkInstance instance, VkPhysicalDevice device) {
  if (!has_extension(device, VK_NV_COOPERATIVE_MATRIX_EXTENSION_NAME)) return false;
  Features features;
  const std::vector<VkBool32*> needed = features.add_cooperative_matrices();
  vkGetPhysicalDeviceFeatures2(device, &features.core);
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesNV>(
      vkGetInstanceProcAddr(instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesNV"));
  if (!list || std::any_of(needed.begin(), needed.end(), [](auto* is_on) { return !*is_on; })) {
    return false;
  }
  uint32_t count = 0;
  list(device, &count, nullptr);
  std::vector<VkCooperativeMatrixPropertiesNV> shapes(
      count, {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_NV});
  list(device, &count, shapes.data());
  return std::any_of(shapes.begin(), shapes.end(), [](const auto& shape) {
    return shape.MSize == 16 && shape.NSize == 16 && shape.KSize == 16 &&
           shape.AType == VK_COMPONENT_TYPE_FLOAT16_NV &&
           shape.DType == VK_COMPONENT_TYPE_FLOAT32_NV;
  });
}

Hardware describe_hardware(VkInstance instance, VkPhysicalDevice device) {
  Hardware hardware{.handle = device};
  vkGetPhysicalDeviceProperties(device, &hardware.properties);
  if (hardware.properties.apiVersion < VK_API_VERSION_1_2) {
    hardware.lacks = "Vulkan 1.2";
    return hardware;
  }
  VkPhysicalDeviceVulkan12Properties of_1_2{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan11Properties of_1_1{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
                                            &of_1_2};
  VkPhysicalDeviceProperties2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &of_1_1};
  vkGetPhysicalDeviceProperties2(device, &core);
  vkGetPhysicalDeviceMemoryProperties(device, &hardware.memory);
  hardware.driver = fmt::format("{} {}", of_1_2.driverName, of_1_2.driverInfo);
  hardware.largest_allocation = of_1_1.maxMemoryAllocationSize;
  hardware.reports_budget = has_extension(device, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  choose_queue(hardware);

  Features features;
  vkGetPhysicalDeviceFeatures2(device, &features.core);
  for (const auto& [is_present, name] : features.needed()) {
    if (*is_present == VK_FALSE) hardware.lacks = name;
  }
  if ((of_1_1.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) == 0) {
    hardware.lacks = "subgroup arithmetic";
  }
  const VkPhysicalDeviceLimits& limits = hardware.properties.limits;
  hardware.most_threads =
      std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  hardware.has_cooperative_matrices = of_1_1.subgroupSize == 32 &&
                                      limits.maxComputeSharedMemorySize >= 49152 &&
                                      offers_cooperative_matrices(instance, device);
  if (hardware.most_threads < 256 || limits.maxComputeSharedMemorySize < 32768) {
    hardware.lacks = "groups of 256 threads with 32 KiB of shared memory";
  }
  return hardware;
}

int preference(const Hardware& hardware) {
  if (!hardware.lacks.empty()) return 0;
  switch (hardware.properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 4;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 3;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return 1;
    default: return 2;
  }
}

Hardware choose_hardware(VkInstance instance, int index) {
  std::vector<Hardware> found;
  for (VkPhysicalDevice device : enumerated<VkPhysicalDevice>([&](uint32_t*count, auto items) {
         vkEnumeratePhysicalDevices(instance, count, items);
       })) {
    found.push_back(describe_hardware(instance, device));
  }
  if (found.empty()) fail(ErrorKind::Unsupported, "no Vulkan driver found a device");
  if (index < 0 || index >= std::ssize(found)) {
    fail(ErrorKind::NotFound, "there is no vulkan{}: the last device is vulkan{}", index,
         found.size() - 1);
  }
  std::stable_sort(found.begin(), found.end(), [](const Hardware& a, const Hardware& b) {
    return preference(a) > preference(b);
  });
  const Hardware& chosen = found[index];
  if (!chosen.lacks.empty()) {
    fail(ErrorKind::Unsupported, "vulkan{}, {}, lacks {}", index, chosen.properties.deviceName,
         chosen.lacks);
  }
  return chosen;
}

Owned<VkDevice> make_device(const Hardware& hardware) {
  Features features;
  for (const auto& feature : features.needed()) *feature.first = VK_TRUE;
  const char* const matrix_extension = VK_NV_COOPERATIVE_MATRIX_EXTENSION_NAME;
  if (hardware.has_cooperative_matrices) {
    for (VkBool32* feature : features.add_cooperative_matrices()) *feature = VK_TRUE;
  }
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = hardware.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &features.core,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = hardware.has_cooperative_matrices ? 1U : 0U,
      .ppEnabledExtensionNames = &matrix_extension};
  VkDevice device = nullptr;
  check(vkCreateDevice(hardware.handle, &info, nullptr, &device), "opening the device");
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
  if (hardware_.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) return available_memory();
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
  check(vkWaitForFences(device(), 1, &fence, VK_TRUE, UINT64_MAX), "waiting for results");
}

}  // namespace myna::vulkan
