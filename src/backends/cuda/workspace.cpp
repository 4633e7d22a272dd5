#include "backends/cuda/workspace.h"

#include <algorithm>

#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/runtime.h"

namespace myna::cuda {

int Workspace::add(size_t bytes, int launch) {
  if (memory_ == nullptr) buffers_.push_back({round_up(bytes, buffer_alignment), launch, launch});
  return next_++;
}

void Workspace::keep_until(int buffer, int launch) {
  buffers_[buffer].last = std::max(buffers_[buffer].last, launch);
}

std::byte* Workspace::address(int buffer) const {
  alignas(buffer_alignment) static constexpr std::byte nowhere{};
  return memory_ == nullptr ? const_cast<std::byte*>(&nowhere) : memory_ + buffers_[buffer].offset;
}

size_t Workspace::place() {
  size_t bytes = buffer_alignment;
  std::vector<const Buffer*> live;  // By offset.
  for (Buffer& buffer : buffers_) {
    std::erase_if(live, [&](const Buffer* other) { return other->last < buffer.first; });
    auto next = live.begin();
    for (; next != live.end() && (*next)->offset < buffer.offset + buffer.bytes; ++next) {
      buffer.offset = (*next)->offset + (*next)->bytes;
    }
    live.insert(next, &buffer);
    bytes = std::max(bytes, buffer.offset + buffer.bytes);
  }
  return bytes;
}

void Workspace::rewind(std::byte* memory) {
  memory_ = memory;
  next_ = 0;
}

}  // namespace myna::cuda
