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

  /// Records the step, compiling its kernel if that is new.
  void dispatch(VkCommandBuffer commands, const Step& step);

  /// Writes the file if there are new kernels. It is only a cache, so failure is not an error.
  void save() noexcept;

 private:
  VkPipeline pipeline_of(const Kernel& kernel);

  const Context& context_;
  std::filesystem::path file_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipelineCache> cache_;
  std::mutex mutex_;
  std::map<Kernel, Owned<VkPipeline>> compiled_;
  size_t saved_count_ = 0;
  size_t saved_bytes_ = 0;
};

}  // namespace myna::vulkan
