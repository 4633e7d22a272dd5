// A program's weights on the device. Each gets its memory when it is first asked for, and all are
// then packed and sent together.
#pragma once

#include <atomic>
#include <map>

#include "backends/vulkan/block_array.h"
#include "backends/vulkan/packing.h"
#include "graph/program.h"

namespace myna::vulkan {

/// A matrix in tiles, or a stack of them that each start a new tile.
struct Matrix {
  BlockArray tiles;
  TileLayout layout;
  size_t rows;
  /// If the layout `is_bf16`, no weight is above two to this power.
  int largest_exponent = TilePacker::least_exponent;

  /// A power of two that brings such weights into the range of F16.
  float half_factor() const;
  /// Whether one kernel serves both.
  bool is_like(const Matrix& other) const {
    return layout.format == other.layout.format && layout.columns == other.layout.columns &&
           rows == other.rows;
  }

  /// Gives a kernel the constants of matrix.glsl.
  Kernel specialise(Kernel kernel) const {
    return kernel.set(32, {rows}).set(33, layout.constants()).set(50, {tiles.piece_blocks()});
  }
};

class Weights {
 public:
  Weights(const Context& context, const Program& program)
      : context_(context), program_(program), arena_(context) {}

  /// As 32-bit floats or 64-bit integers.
  Place plain(int index);
  const Matrix& matrix(int index);

  /// Sends the weights that were asked for since the last call, on several threads.
  void send();

  /// Notes `TilePacker::largest_exponent` of tiles that go into a matrix. Safe from any thread.
  void admit_exponent(int index, int exponent);
  /// Whether a `half_factor` has changed since the last call, which outdates recorded steps.
  bool take_factor_change() { return factors_changed_.exchange(false); }

 private:
  struct Piece;
  /// Writes a piece into the buffer, and records its copy to the device.
  using Send = std::function<void(const Piece&, const Buffer&, const Commands&)>;
  /// Some of a weight's tiles or values.
  struct Piece {
    Send send;
    size_t first, count;
    size_t offset;  ///< In its parcel.
  };
  struct Parcel {
    std::vector<Piece> pieces;
    size_t bytes = 0;
  };

  void add_pieces(size_t count, size_t item_bytes, const Send& send);
  template <class Value>
  Place add_plain(std::vector<Value> given);

  const Context& context_;
  const Program& program_;
  Arena arena_;
  std::vector<Parcel> parcels_;
  std::map<int, Place> plain_;
  std::map<int, Matrix> matrices_;
  std::mutex mutex_;
  std::atomic<bool> factors_changed_ = false;
};

}  // namespace myna::vulkan
