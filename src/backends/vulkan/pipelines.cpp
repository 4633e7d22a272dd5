#include "backends/vulkan/pipelines.h"

#include <algorithm>

#include "backends/vulkan/shader_code.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/pending_file.h"
#include "base/system.h"

namespace myna::vulkan {
namespace {

/// A larger file is dropped, which bounds what old models and old shaders leave in it.
constexpr size_t largest_cache_file = size_t{128} << 20;

/// Empty if the user has no folder for caches.
std::filesystem::path cache_file(const VkPhysicalDeviceProperties& device) {
  const std::string name =
      fmt::format("myna/vulkan-{:04x}-{:04x}.pipelines", device.vendorID, device.deviceID);
  if (const auto folder = environment_variable("XDG_CACHE_HOME")) return *folder + "/" + name;
  const auto home = environment_variable("HOME");
  return home ? *home + "/.cache/" + name : "";
}

/// The file's first line. Drivers trust the bytes that follow, so they must be whole and theirs.
std::string cache_heading(const VkPhysicalDeviceProperties& device, std::string_view data) {
  return fmt::format("myna pipelines 1, driver {:x}, hash {:x}\n", device.driverVersion,
                     std::hash<std::string_view>()(data));
}

std::string read_cache_file(const std::filesystem::path& file,
                            const VkPhysicalDeviceProperties& device) {
  try {
    const std::string text = read_file(file, largest_cache_file);
    const std::string data = text.substr(text.find('\n') + 1);
    return text.starts_with(cache_heading(device, data)) ? data : "";
  } catch (const Error&) {
    return "";
  }
}

}  // namespace

Pipelines::Pipelines(const Context& context)
    : context_(context), file_(cache_file(context.hardware().properties)) {
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Arguments)};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &range};
  layout_ = context.make(vkCreatePipelineLayout, vkDestroyPipelineLayout, layout, "starting");
  const std::string data = read_cache_file(file_, context.hardware().properties);
  const VkPipelineCacheCreateInfo cache{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                        .initialDataSize = data.size(),
                                        .pInitialData = data.data()};
  cache_ = context.make(vkCreatePipelineCache, vkDestroyPipelineCache, cache, "starting");
  saved_bytes_ = data.size();
}

VkPipeline Pipelines::pipeline_of(const Kernel& kernel) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = compiled_.find(kernel); found != compiled_.end()) {
    return found->second.get();
  }
  const std::string doing = fmt::format("compiling the shader {}", kernel.shader);
  const std::span<const uint32_t> code = shader_code(kernel.shader);
  if (code.empty()) fail(ErrorKind::Internal, "the shader {} was not built", kernel.shader);
  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = code.size_bytes(),
                                        .pCode = code.data()};
  const auto module = context_.make(vkCreateShaderModule, vkDestroyShaderModule, source, doing);

  std::vector<VkSpecializationMapEntry> entries;
  std::vector<uint32_t> values;
  for (const auto& [id, value] : kernel.constants) {
    entries.push_back({id, static_cast<uint32_t>(values.size() * sizeof value), sizeof value});
    values.push_back(value);
  }
  const VkSpecializationInfo constants{static_cast<uint32_t>(entries.size()), entries.data(),
                                       values.size() * sizeof(uint32_t), values.data()};
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main",
                .pSpecializationInfo = &constants},
      .layout = layout_.get()};
  VkPipeline pipeline = nullptr;
  VkDevice device = context_.device();
  check(vkCreateComputePipelines(device, cache_.get(), 1, &info, nullptr, &pipeline), doing);
  compiled_.emplace(kernel, Owned<VkPipeline>(pipeline, [device](VkPipeline made) {
                      vkDestroyPipeline(device, made, nullptr);
                    }));
  return pipeline;
}

void Pipelines::dispatch(VkCommandBuffer commands, const Step& step) {
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_of(step.kernel));
  vkCmdPushConstants(commands, layout_.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Arguments),
                     &step.arguments);
  const uint32_t groups = step.arguments.group_count;
  const uint64_t folds = divide_up(groups, context_.limits().maxComputeWorkGroupCount[0]);
  vkCmdDispatch(commands, divide_up(groups, folds), folds, 1);
}

void Pipelines::save() noexcept {
  try {
    const std::scoped_lock lock(mutex_);
    if (file_.empty() || std::exchange(saved_count_, compiled_.size()) == compiled_.size()) return;
    size_t size = 0;
    check(vkGetPipelineCacheData(context_.device(), cache_.get(), &size, nullptr), "saving");
    if (std::exchange(saved_bytes_, size) == size) return;
    std::string data(size, '\0');
    check(vkGetPipelineCacheData(context_.device(), cache_.get(), &size, data.data()), "saving");
    data.resize(size);
    std::filesystem::create_directories(file_.parent_path());
    write_file_atomically(file_, cache_heading(context_.hardware().properties, data) + data);
  } catch (const std::exception& error) {
    log(LogLevel::Debug, "compiled shaders were not saved: {}", error.what());
  }
}

}  // namespace myna::vulkan
