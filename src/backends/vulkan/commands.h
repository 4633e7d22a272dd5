// Work that is recorded once and then run any number of times.
#pragma once

#include <vector>

#include "backends/vulkan/buffers.h"

namespace myna::vulkan {

class Commands {
 public:
  explicit Commands(const Context& context);

  VkCommandBuffer current() const { return buffers_.back(); }
  void copy(Place from, Place to, uint64_t bytes) const;
  /// What follows sees all that came before.
  void barrier() const;
  /// A barrier between shaders only.
  void shader_barrier() const;
  /// What follows is a submission of its own, so that a desktop can draw in between.
  void split();

  /// The first call ends the recording. On return the host sees the results.
  void run();

 private:
  void begin();

  const Context& context_;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> fence_;
  std::vector<VkCommandBuffer> buffers_;
  bool is_recording_ = true;
};

}  // namespace myna::vulkan
