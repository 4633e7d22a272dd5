#include "backends/vulkan/stack_writer.h"

#include <algorithm>

#include "backends/vulkan/commands.h"

namespace myna::vulkan {
namespace {

/// The other weights of experts are biases, which are kept as floats.
bool is_stack(const Tensor& tensor) { return tensor.shape.size() > 2; }

}  // namespace

size_t matrix_bytes(const Tensor& tensor) {
  if (holds_integers(tensor.type)) return element_count(tensor.shape) * sizeof(int64_t);
  const size_t rows = tensor.shape.end()[-2];
  return tensor.row_count() / rows * divide_up(rows, tile_rows) *
         TileLayout(format_of(tensor.type), tensor.row_length()).size;
}

size_t VulkanStackWriter::member_bytes(int weight) const {
  const Tensor& tensor = program_.weights[weight].tensor;
  return is_stack(tensor) ? matrix_bytes(tensor) / tensor.shape[0]
                          : tensor.row_length() * sizeof(float);
}

size_t VulkanStackWriter::packed_bytes(int weight) { return round_up(member_bytes(weight), 256); }

std::byte* VulkanStackWriter::allocate(size_t bytes) {
  Buffer buffer(context_, bytes, Buffer::Side::Host);
  std::byte* data = buffer.data();
  const std::lock_guard lock(mutex_);
  buffers_.emplace(data, std::move(buffer));
  return data;
}

void VulkanStackWriter::pack(int weight, const std::byte* rows, std::byte* packed) {
  const Tensor& tensor = program_.weights[weight].tensor;
  const Format& format = format_of(tensor.type);
  if (!is_stack(tensor))
    return format.decode(rows, tensor.row_length(), reinterpret_cast<float*>(packed));
  const TileLayout layout(format, tensor.row_length());
  TilePacker packer(layout);
  const size_t count = tensor.shape[1];
  for (size_t row = 0; row < count; row += tile_rows, packed += layout.size)
    packer.pack(rows + row * tensor.row_bytes(), std::min(tile_rows, count - row), packed);
  weights_.admit_exponent(weight, packer.largest_exponent());
}

void VulkanStackWriter::start(std::span<const Copy> copies) {
  wait();
  auto commands = std::make_unique<Commands>(context_);
  for (const auto& [packed, weight, member] : copies) {
    const Buffer& buffer = std::prev(buffers_.upper_bound(packed))->second;
    const Place from = buffer.start() + (packed - buffer.data());
    const size_t bytes = member_bytes(weight);
    if (is_stack(program_.weights[weight].tensor)) {
      const BlockArray& tiles = weights_.matrix(weight).tiles;
      const size_t count = bytes / tiles.stride();
      tiles.write(*commands, from, member * count, count);
    } else {
      commands->copy(from, weights_.plain(weight) + member * bytes, bytes);
    }
  }
  sending_ = std::async(std::launch::async, [recorded = std::move(commands)] { recorded->run(); });
}

void VulkanStackWriter::wait() {
  if (sending_.valid()) sending_.get();
}

}  // namespace myna::vulkan
