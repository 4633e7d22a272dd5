#include "backends/vulkan/hardware.h"

#include <algorithm>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "base/system.h"

namespace myna::vulkan {
namespace {

#ifdef MYNA_KHRONOS_MATRICES
constexpr const char* matrix_extension = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
constexpr VkPhysicalDeviceCooperativeMatrixFeaturesKHR no_matrix_features{
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
constexpr VkCooperativeMatrixPropertiesKHR blank_matrix_kind{
    VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
constexpr const char* matrix_listing = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR";

bool sums_halves_as_floats(const VkCooperativeMatrixPropertiesKHR& kind) {
  return kind.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && kind.BType == kind.AType &&
         kind.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && kind.ResultType == kind.CType &&
         kind.scope == VK_SCOPE_SUBGROUP_KHR;
}
#else
constexpr const char* matrix_extension = VK_NV_COOPERATIVE_MATRIX_EXTENSION_NAME;
constexpr VkPhysicalDeviceCooperativeMatrixFeaturesNV no_matrix_features{
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_NV};
constexpr VkCooperativeMatrixPropertiesNV blank_matrix_kind{
    VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_NV};
constexpr const char* matrix_listing = "vkGetPhysicalDeviceCooperativeMatrixPropertiesNV";

/// The shaders use NVIDIA's extension in one shape only.
bool sums_halves_as_floats(const VkCooperativeMatrixPropertiesNV& kind) {
  return kind.AType == VK_COMPONENT_TYPE_FLOAT16_NV && kind.DType == VK_COMPONENT_TYPE_FLOAT32_NV &&
         kind.MSize == 16 && kind.NSize == 16 && kind.KSize == 16;
}
#endif

/// Makes a structure the second of a chain.
template <class Head, class Link>
void chain(Head& head, Link& link) {
  link.pNext = std::exchange(head.pNext, &link);
}

/// The features that the shaders use, as a chain that both asks for them and switches them on. Each
/// `add_` gives the features that its extension's shaders need.
struct Features {
  using Flags = std::vector<VkBool32*>;

  Features() {
    chain(core, of_1_1);
    chain(core, of_1_2);
  }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  std::vector<std::pair<VkBool32*, std::string_view>> needed() {
    return {{&core.features.shaderInt64, "64-bit integers"},
            {&of_1_1.storageBuffer16BitAccess, "16-bit storage"},
            {&of_1_2.bufferDeviceAddress, "buffer addresses"}};
  }

  Flags add_subgroup_sizes() {
    add(sizes, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
    return {&sizes.subgroupSizeControl, &sizes.computeFullSubgroups};
  }
  Flags add_dot_products() {
    add(dot_products, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
    return {&dot_products.shaderIntegerDotProduct};
  }
  Flags add_matrices() {
    add(matrices, matrix_extension);
    return {&matrices.cooperativeMatrix, &of_1_2.shaderFloat16, &of_1_2.vulkanMemoryModel,
            &of_1_2.vulkanMemoryModelDeviceScope};
  }

  template <class Link>
  void add(Link& link, const char* extension) {
    chain(core, link);
    extensions.push_back(extension);
  }

  std::vector<const char*> extensions;
  VkPhysicalDeviceSubgroupSizeControlFeatures sizes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dot_products{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  std::remove_const_t<decltype(no_matrix_features)> matrices = no_matrix_features;
  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features of_1_1{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features of_1_2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
};

/// Calls one of Vulkan's enumerations for its count, and then for its items.
template <class Item, class Enumerate>
std::vector<Item> enumerated(Enumerate enumerate, const Item& blank = {}) {
  uint32_t count = 0;
  enumerate(&count, nullptr);
  std::vector<Item> items(count, blank);
  enumerate(&count, items.data());
  items.resize(count);
  return items;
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

bool offers(VkPhysicalDevice device, Features::Flags (Features::*add)()) {
  Features features;
  const Features::Flags flags = (features.*add)();
  if (!has_extension(device, features.extensions[0])) return false;
  vkGetPhysicalDeviceFeatures2(device, &features.core);
  return std::all_of(flags.begin(), flags.end(), [](auto* flag) { return *flag == VK_TRUE; });
}

template <class Properties>
Properties properties_of(VkPhysicalDevice device, VkStructureType type) {
  Properties properties{type};
  VkPhysicalDeviceProperties2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &properties};
  vkGetPhysicalDeviceProperties2(device, &core);
  return properties;
}

/// 32 lanes, or the nearest that the device has.
void choose_lanes(Hardware& hardware) {
  if (!offers(hardware.handle, &Features::add_subgroup_sizes)) return;
  const auto sizes = properties_of<VkPhysicalDeviceSubgroupSizeControlProperties>(
      hardware.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
  const uint32_t lanes = std::clamp(32U, sizes.minSubgroupSize, sizes.maxSubgroupSize);
  const uint64_t threads = uint64_t{lanes} * sizes.maxComputeWorkgroupSubgroups;
  if ((sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0 || lanes < 4 ||
      lanes > 64 || threads < 256) {
    return;
  }
  hardware.lanes = lanes;
  hardware.most_threads = std::min<uint64_t>(hardware.most_threads, threads);
}

/// Software is there for testing, so it takes them though they are no faster.
bool has_fast_dot_products(const Hardware& hardware) {
  return offers(hardware.handle, &Features::add_dot_products) &&
         (hardware.is_software() ||
          properties_of<VkPhysicalDeviceShaderIntegerDotProductProperties>(
              hardware.handle,
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)
                  .integerDotProduct4x8BitPackedSignedAccelerated == VK_TRUE);
}

/// The largest shape that the shaders can use.
std::optional<MatrixShape> choose_matrices(VkInstance instance, const Hardware& hardware) {
  using Kind = std::remove_const_t<decltype(blank_matrix_kind)>;
  const auto list = reinterpret_cast<VkResult (*)(VkPhysicalDevice, uint32_t*, Kind*)>(
      vkGetInstanceProcAddr(instance, matrix_listing));
  if (list == nullptr || !offers(hardware.handle, &Features::add_matrices) ||
      8 * hardware.lanes > hardware.most_threads) {
    return std::nullopt;
  }
  const auto is_side = [](uint32_t size) { return size == 8 || size == 16; };
  MatrixShape best{};
  for (const Kind& kind :
       enumerated([&](uint32_t*count, Kind*kinds) { list(hardware.handle, count, kinds); },
                  blank_matrix_kind)) {
    // In attention one, two or four lanes share a query.
    const bool suits_lanes = kind.MSize <= hardware.lanes && hardware.lanes <= 4 * kind.MSize;
    if (sums_halves_as_floats(kind) && is_side(kind.MSize) && is_side(kind.NSize) &&
        is_side(kind.KSize) && suits_lanes &&
        kind.MSize * kind.NSize * kind.KSize > best.m * best.n * best.k) {
      best = {kind.MSize, kind.NSize, kind.KSize};
    }
  }
  return best.m > 0 ? std::optional(best) : std::nullopt;
}

/// Users can do without a path on which their driver is wrong or slow.
void leave_out_unwanted(Hardware& hardware) {
  const std::string list = environment_variable("MYNA_VULKAN_WITHOUT").value_or("");
  for (size_t at = 0; at < list.size();) {
    const std::string name = list.substr(at, list.find(',', at) - at);
    require(name == "matrices" || name == "dot-products",
            "MYNA_VULKAN_WITHOUT names \"{}\": choose among matrices and dot-products", name);
    if (name == "matrices") hardware.matrices.reset();
    if (name == "dot-products") hardware.has_dot_products = false;
    at += name.size() + 1;
  }
}

uint64_t largest_buffer(const Hardware& hardware) {
  if (!has_extension(hardware.handle, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) return UINT64_MAX;
  return properties_of<VkPhysicalDeviceMaintenance4Properties>(
             hardware.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES)
      .maxBufferSize;
}

Hardware describe_hardware(VkInstance instance, VkPhysicalDevice device) {
  Hardware hardware{.handle = device};
  vkGetPhysicalDeviceProperties(device, &hardware.properties);
  if (hardware.properties.apiVersion < VK_API_VERSION_1_2) {
    hardware.lacks = "Vulkan 1.2";
    return hardware;
  }
  const auto of_1_1 = properties_of<VkPhysicalDeviceVulkan11Properties>(
      device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
  const auto of_1_2 = properties_of<VkPhysicalDeviceVulkan12Properties>(
      device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES);
  vkGetPhysicalDeviceMemoryProperties(device, &hardware.memory);
  hardware.driver = fmt::format("{} {}", of_1_2.driverName, of_1_2.driverInfo);
  // Down to whole pages, so that no driver's padding takes a buffer over the limit.
  hardware.largest_allocation =
      std::min(of_1_1.maxMemoryAllocationSize, largest_buffer(hardware)) >> 16 << 16;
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
  constexpr VkSubgroupFeatureFlags between_lanes =
      VK_SUBGROUP_FEATURE_SHUFFLE_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT;
  if ((of_1_1.subgroupSupportedOperations & between_lanes) == between_lanes) choose_lanes(hardware);
  if (hardware.lanes != 0) {
    hardware.has_dot_products = has_fast_dot_products(hardware);
    hardware.matrices = choose_matrices(instance, hardware);
  }
  leave_out_unwanted(hardware);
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

}  // namespace

std::vector<Hardware> find_hardware(VkInstance instance) {
  std::vector<Hardware> found;
  for (VkPhysicalDevice device : enumerated<VkPhysicalDevice>([&](uint32_t*count, auto items) {
         vkEnumeratePhysicalDevices(instance, count, items);
       })) {
    found.push_back(describe_hardware(instance, device));
  }
  std::stable_sort(found.begin(), found.end(), [](const Hardware& a, const Hardware& b) {
    return preference(a) > preference(b);
  });
  return found;
}

VkResult open_hardware(const Hardware& hardware, VkDevice* device) {
  Features features;
  const auto switch_on = [](const Features::Flags& flags) {
    for (VkBool32* flag : flags) *flag = VK_TRUE;
  };
  for (const auto& feature : features.needed()) *feature.first = VK_TRUE;
  if (hardware.lanes != 0) switch_on(features.add_subgroup_sizes());
  if (hardware.has_dot_products) switch_on(features.add_dot_products());
  if (hardware.matrices) switch_on(features.add_matrices());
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
      .enabledExtensionCount = static_cast<uint32_t>(features.extensions.size()),
      .ppEnabledExtensionNames = features.extensions.data()};
  return vkCreateDevice(hardware.handle, &info, nullptr, device);
}

}  // namespace myna::vulkan
