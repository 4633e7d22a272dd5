// The kernels that the driver has compiled, which are kept on disk between runs.
#pragma once

#include <filesystem>
#include <map>

#include "backends/vulkan/context.h"
#include "backends/vulkan/step.h"

namespace myna::vulkan {

/// Safe to use from several threads.
class Pipelines {
 public:
  explicit Pipelines(const Context& context);
  Pipelines(const Pipelines&) = delete;
  Pipelines& operator=(const Pipelines&) = delete;
  /// Writes the file if there are new kernels. It is only a cache, so failure is not an error.
  ~Pipelines();

  /// Compiles the kernels that are new, on several threads.
  void prepare(std::span<const Step> steps);
  /// Records the step's groups from `first`, up to `count` of them.
  void dispatch(VkCommandBuffer commands, const Step& step, size_t first = 0,
                size_t count = SIZE_MAX);

 private:
  Owned<VkPipeline> compile(const Kernel& kernel) const;
  VkPipeline pipeline_of(const Kernel& kernel);

  const Context& context_;
  std::filesystem::path file_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipelineCache> cache_;
  std::mutex mutex_;
  std::map<Kernel, Owned<VkPipeline>> compiled_;
  size_t saved_bytes_ = 0;
};

}  // namespace myna::vulkan
