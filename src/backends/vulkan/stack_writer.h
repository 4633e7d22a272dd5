// Copies experts from the host's memory into a plan's stacks.
#pragma once

#include <future>
#include <map>
#include <mutex>

#include "backends/stack_writer.h"
#include "backends/vulkan/weights.h"

namespace myna::vulkan {

/// What a matrix, a stack or a table takes on the device.
size_t matrix_bytes(const Tensor& tensor);

/// The plan must `wait` before each step.
class VulkanStackWriter final : public StackWriter {
 public:
  VulkanStackWriter(const Context& context, const Program& program, Weights& weights)
      : context_(context), program_(program), weights_(weights) {}

  size_t packed_bytes(int weight) override;
  std::byte* allocate(size_t bytes) override;
  void pack(int weight, const std::byte* rows, std::byte* packed) override;
  void start(std::span<const Copy> copies) override;
  void wait() override;

 private:
  size_t member_bytes(int weight) const;

  const Context& context_;
  const Program& program_;
  Weights& weights_;
  std::mutex mutex_;
  std::map<const std::byte*, Buffer> buffers_;  ///< By their addresses.
  std::future<void> sending_;
};

}  // namespace myna::vulkan
