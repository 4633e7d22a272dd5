// Equal blocks in device memory: tiles of weights, pages or slots. Those that exceed the device's
// largest allocation lie in several pieces, which shaders find through a list of addresses.
#pragma once

#include <vector>

#include "backends/vulkan/commands.h"

namespace myna::vulkan {

class BlockArray {
 public:
  BlockArray(const Context& context, Arena& arena, size_t count, size_t stride);

  size_t stride() const { return stride_; }
  Place block(size_t index) const;
  /// Records the copy of `count` blocks that lie side by side at `from`.
  void write(const Commands& commands, Place from, size_t first, size_t count) const;

  // What `block_address` of shaders/common.glsl takes.
  Place start() const { return start_; }
  size_t piece_blocks() const { return pieces_.size() > 1 ? piece_blocks_ : 0; }

 private:
  size_t stride_;
  size_t piece_blocks_;
  std::vector<Place> pieces_;
  Place start_;
};

}  // namespace myna::vulkan
