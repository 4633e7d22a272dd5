#include "backends/vulkan/commands.h"

namespace myna::vulkan {
namespace {

void record_barrier(VkCommandBuffer buffer, VkPipelineStageFlags before,
                    VkPipelineStageFlags after) {
  const VkMemoryBarrier barrier{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  vkCmdPipelineBarrier(buffer, before, after, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

constexpr VkPipelineStageFlags device_stages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;

}  // namespace

Commands::Commands(const Context& context)
    : context_(context),
      pool_(
          context.make(vkCreateCommandPool, vkDestroyCommandPool,
                       VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                               .queueFamilyIndex = context.hardware().queue_family},
                       "recording work")),
      fence_(context.make(vkCreateFence, vkDestroyFence,
                          VkFenceCreateInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO},
                          "recording work")) {
  begin();
  barrier();
}

void Commands::begin() {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool_.get(),
                                         .commandBufferCount = 1};
  check(vkAllocateCommandBuffers(context_.device(), &info, &buffers_.emplace_back()),
        "recording work");
  const VkCommandBufferBeginInfo start{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vkBeginCommandBuffer(current(), &start), "recording work");
}

void Commands::copy(Place from, Place to, uint64_t bytes) const {
  const VkBufferCopy range{from.offset, to.offset, bytes};
  if (bytes > 0) vkCmdCopyBuffer(current(), from.buffer, to.buffer, 1, &range);
}

void Commands::barrier() const { record_barrier(current(), device_stages, device_stages); }

void Commands::shader_barrier() const {
  const VkMemoryBarrier barrier{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  vkCmdPipelineBarrier(current(), VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                       VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &barrier, 0, nullptr, 0,
                       nullptr);
}

void Commands::split() {
  check(vkEndCommandBuffer(current()), "recording work");
  begin();
}

void Commands::run() {
  if (is_recording_) {
    record_barrier(current(), device_stages, VK_PIPELINE_STAGE_HOST_BIT);
    check(vkEndCommandBuffer(current()), "recording work");
    is_recording_ = false;
  }
  context_.run(buffers_, fence_.get());
}

}  // namespace myna::vulkan
