// Preloaded before Vulkan's loader, this makes the device small or unreliable. LARGEST_ALLOCATION
// lowers that limit. While the folder FAULTS holds a file "lost" every submission fails, and while
// it holds "full" every allocation does.
#include <dlfcn.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#include <cstdlib>
#include <string>

#define REAL(function) reinterpret_cast<PFN_##function>(dlsym(RTLD_NEXT, #function))

static VkDeviceSize largest_allocation() {
  const char* text = getenv("LARGEST_ALLOCATION");
  return text ? strtoull(text, nullptr, 10) : 1 << 30;
}

static bool is_asked_for(const char* fault) {
  const char* folder = getenv("FAULTS");
  return folder && access((std::string(folder) + "/" + fault).c_str(), F_OK) == 0;
}

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* all) {
  REAL(vkGetPhysicalDeviceProperties2)(device, all);
  for (auto* link = static_cast<VkBaseOutStructure*>(all->pNext); link; link = link->pNext) {
    if (link->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES) continue;
    reinterpret_cast<VkPhysicalDeviceVulkan11Properties*>(link)->maxMemoryAllocationSize =
        largest_allocation();
  }
}

VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                          const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
  if (is_asked_for("full") || info->allocationSize > largest_allocation()) {
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  return REAL(vkAllocateMemory)(device, info, callbacks, memory);
}

VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* work, VkFence fence) {
  if (is_asked_for("lost")) return VK_ERROR_DEVICE_LOST;
  return REAL(vkQueueSubmit)(queue, count, work, fence);
}
