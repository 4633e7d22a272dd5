// A program's weights on the device. Each is sent when it is first asked for.
#pragma once

#include <map>
#include <optional>

#include "backends/vulkan/buffers.h"
#include "backends/vulkan/packing.h"
#include "graph/program.h"

namespace myna::vulkan {

/// A matrix in tiles, or a stack of them that each start a new tile.
struct Matrix {
  Place place;
  TileLayout layout;
  size_t rows;

  /// Gives a kernel the constants of matrix.glsl.
  Kernel specialise(Kernel kernel) const {
    return kernel.set(32, {rows}).set(33, layout.constants());
  }
};

class Weights {
 public:
  Weights(const Context& context, const Program& program)
      : context_(context), program_(program), arena_(context) {}

  /// As 32-bit floats or 64-bit integers.
  Place plain(int index);
  const Matrix& matrix(int index);

  /// Frees the memory through which weights travel.
  void finish_loading() { staging_.reset(); }

 private:
  std::byte* stage(size_t bytes);
  void send_staged(Place to, size_t bytes);
  Place send_plain(std::span<const std::byte> bytes);

  const Context& context_;
  const Program& program_;
  Arena arena_;
  std::optional<Buffer> staging_;
  std::map<int, Place> plain_;
  std::map<int, Matrix> matrices_;
};

}  // namespace myna::vulkan
