#include "backends/vulkan/pipelines.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <set>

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

Owned<VkPipeline> Pipelines::compile(const Kernel& kernel) const {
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
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo lanes{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = kernel.lanes};
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main",
                .pSpecializationInfo = &constants},
      .layout = layout_.get()};
  if (kernel.lanes != 0) {
    info.stage.pNext = &lanes;
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  VkPipeline pipeline = nullptr;
  VkDevice device = context_.device();
  check(vkCreateComputePipelines(device, cache_.get(), 1, &info, nullptr, &pipeline), doing);
  return {pipeline, [device](VkPipeline made) { vkDestroyPipeline(device, made, nullptr); }};
}

VkPipeline Pipelines::pipeline_of(const Kernel& kernel) {
  std::unique_lock lock(mutex_);
  if (const auto found = compiled_.find(kernel); found != compiled_.end()) {
    return found->second.get();
  }
  lock.unlock();
  Owned<VkPipeline> made = compile(kernel);
  lock.lock();
  return compiled_.try_emplace(kernel, std::move(made)).first->second.get();
}

void Pipelines::prepare(std::span<const Step> steps) {
  std::set<Kernel> distinct;
  {
    const std::scoped_lock lock(mutex_);
    for (const Step& step : steps) {
      if (!compiled_.contains(step.kernel)) distinct.insert(step.kernel);
    }
  }
  if (distinct.size() < 2) return;
  const std::vector<Kernel> kernels(distinct.begin(), distinct.end());
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(std::min<size_t>(kernels.size(), usable_cores()));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (size_t i = next++; i < kernels.size(); i = next++) pipeline_of(kernels[i]);
    });
  }
  for (std::future<void>& worker : workers) worker.get();
}

void Pipelines::dispatch(VkCommandBuffer commands, const Step& step, size_t first, size_t count) {
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_of(step.kernel));
  const size_t end = first + std::min(count, step.groups - first);
  const size_t at_once = context_.limits().maxComputeWorkGroupCount[0];
  for (Arguments arguments = step.arguments; first < end; first += at_once) {
    arguments.first_group = first;
    vkCmdPushConstants(commands, layout_.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof arguments,
                       &arguments);
    vkCmdDispatch(commands, std::min(at_once, end - first), 1, 1);
  }
}

Pipelines::~Pipelines() {
  try {
    if (file_.empty() || compiled_.empty()) return;
    size_t size = 0;
    check(vkGetPipelineCacheData(context_.device(), cache_.get(), &size, nullptr), "saving");
    if (size == saved_bytes_) return;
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
