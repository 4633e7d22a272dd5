#include "backends/vulkan/block_array.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace myna::vulkan {

BlockArray::BlockArray(const Context& context, Arena& arena, size_t count, size_t stride)
    : stride_(stride), piece_blocks_(std::max<size_t>(count, 1)) {
  const size_t largest = context.hardware().largest_allocation;
  // A power of two spares the shaders a division.
  if (count * stride > largest)
    piece_blocks_ = std::bit_floor(std::max<size_t>(largest / stride, 1));
  std::vector<uint64_t> addresses;
  for (size_t first = 0; first == 0 || first < count; first += piece_blocks_) {
    pieces_.push_back(arena.take(std::min(piece_blocks_, count - first) * stride));
    addresses.push_back(pieces_.back().address);
  }
  start_ = pieces_[0];
  if (pieces_.size() == 1) return;

  const size_t bytes = addresses.size() * sizeof(uint64_t);
  const Buffer list(context, bytes, Buffer::Side::Host);
  std::memcpy(list.data(), addresses.data(), bytes);
  start_ = arena.take(bytes);
  Commands commands(context);
  commands.copy(list.start(), start_, bytes);
  commands.run();
}

Place BlockArray::block(size_t index) const {
  return pieces_[index / piece_blocks_] + index % piece_blocks_ * stride_;
}

void BlockArray::write(const Commands& commands, Place from, size_t first, size_t count) const {
  for (size_t done = 0; done < count;) {
    const size_t run = std::min(count - done, piece_blocks_ - (first + done) % piece_blocks_);
    commands.copy(from + done * stride_, block(first + done), run * stride_);
    done += run;
  }
}

}  // namespace myna::vulkan
