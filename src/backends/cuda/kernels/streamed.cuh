// The core of the products of one row. A thread block takes a few tiles of each of its matrices,
// its "parts", and deals their blocks to its warps in equal runs, so that every warp streams one
// stretch of memory.
//
// The tensor cores multiply the bare codes by eight columns, which hold the eight groups of a block
// of the input. Each step is right in one of them, and the lanes that get that column are the ones
// whose records have its scale. So scales cost one operation for each group, and not for each pair.
//
// A thread block leaves half of a multiprocessor to the next kernel, which fills its rings while
// this one runs. Whatever can be worked out before `take_turn` is, since after it a microsecond is
// only some 400 dependent instructions.
#pragma once

#include "backends/cuda/kernels/matrix.cuh"
#include "backends/cuda/kernels/streamed_input.cuh"

namespace myna::cuda::streamed {

/// The lane's quarter of a block, for rows g and g + 8.
template <Codes codes>
__device__ __forceinline__ float2 multiply_block(const Encoding& encoding, const std::byte* block,
                                                 uint4 x) {
  const auto multiply_step = [&](float(&columns)[4], const uint32_t(&pairs)[4], int step) {
    multiply_add(columns, pairs, step % 2 ? x.z : x.x, step % 2 ? x.w : x.y);
  };
  float2 scales[4] = {{1, 1}, {1, 1}, {1, 1}, {1, 1}}, offset{0, 0}, product{0, 0};
  if constexpr (codes != Codes::Halves) {
    constexpr uint32_t one = 0x3c003c00U, ones[4] = {one, one, one, one};
    float sums[2][4] = {};
    multiply_step(sums[0], ones, 0);
    multiply_step(sums[1], ones, 1);
    ScaleRecord record;
    record.load(encoding, block + encoding.records_offset(), lane_index());
    record.for_each_group(encoding, [&](int step, int steps, float2 scale, float2 lowered) {
      scales[step] = scales[step + steps - 1] = scale;
      const float sum =
          steps == 1 ? sums[step % 2][step / 2] : sums[0][step / 2] + sums[1][step / 2];
      offset.x = fmaf(encoding.lowering(scale.x, lowered.x), sum, offset.x);
      offset.y = fmaf(encoding.lowering(scale.y, lowered.y), sum, offset.y);
    });
  }
  read_block<codes>(encoding, block, [&](int index, const Quarter& quarter) {
    float2 sum{0, 0};
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      float columns[4] = {};
      multiply_step(columns, quarter[step], step);
      sum.x = fmaf(scales[step].x, columns[step / 2], sum.x);
      sum.y = fmaf(scales[step].y, columns[2 + step / 2], sum.y);
    }
    if (index == 0 || index == lane_index() % 4) product = sum;
  });
  // Codes are read as subnormals.
  constexpr float unit = codes == Codes::Halves ? 1 : 0x1p24F,
                  lower_unit = raises_lower_row(codes) ? unit / 16 : unit;
  return {fmaf(product.x, unit, -offset.x), fmaf(product.y, lower_unit, -offset.y)};
}

/// `Parts` gives `matrix(part)`, `data(part)` and `first_input(part)`, the last in blocks.
template <class Parts>
class Multiplier {
 public:
  /// The thread block has `tiles` of each part.
  __device__ __forceinline__ Multiplier(const Layout& layout, const Parts& parts, int tiles,
                                        std::byte* shared)
      : layout_(layout),
        parts_(parts),
        tiles_(tiles),
        shared_(shared),
        ring_(layout.ring,
              shared + layout.rings_offset + uniform_warp_index() * layout.ring.warp_bytes()) {
    const int first = uniform_warp_index() * layout.run, in_part = tiles * layout.blocks;
    left_ = unrequested_ =
        min(layout.run, (layout.parts - 1) * in_part + tiles * layout.last_blocks - first);
    part_ = min(first / in_part, layout.parts - 1);
    tile_ = (first - part_ * in_part) / blocks_of(part_);
    block_ = first - part_ * in_part - tile_ * blocks_of(part_);
    slot_ = divide_up(block_, layout.run);
    for (int i = layout.sums_offset + threadIdx.x * 16; i < layout.norm_offset; i += threads * 16) {
      *reinterpret_cast<float4*>(shared + i) = {};
    }
  }

  /// Asks for the warp's first blocks, with at most `together` of them on their way at once.
  __device__ __forceinline__ void start(int together) {
    aim_at(part_, tile_ * blocks_of(part_) + block_);
#pragma unroll 1
    for (int i = 0; i < min(ring_.depth(), left_); ++i) {
      if (i >= together) ring_.await(i - together);
      request_next();
    }
  }

  /// Runs the warp's share. The caller synchronizes before and after.
  __device__ __forceinline__ void multiply() {
#pragma unroll 1
    while (left_ > 0) {
      const Encoding& encoding = parts_.matrix(part_).encoding;
      const InputBlock* input =
          reinterpret_cast<const InputBlock*>(shared_) + parts_.first_input(part_) + block_;
      const int count = min(left_, blocks_of(part_) - block_);
      float* sums =
          sums_of(part_, tile_) + slot_ * tile_rows + lane_index() % 2 * 8 + lane_index() / 4;
      float2 total{0, 0};
      with_encoding(encoding, [&](auto kind, const Encoding& known) {
#pragma unroll 1
        for (int i = 0; i < count; ++i, ++input) {
          const uint4 x = input->pairs[lane_index()];
          const float factor = input->factors[lane_index() % 4];
          const float2 sum = multiply_block<decltype(kind)::codes>(known, ring_.take(), x);
          total = {fmaf(sum.x, factor, total.x), fmaf(sum.y, factor, total.y)};
          request_next();
        }
      });
      // Even lanes finish row g, and odd ones row g + 8.
      const bool odd = lane_index() % 2;
      float sum =
          (odd ? total.y : total.x) + __shfl_xor_sync(all_lanes, odd ? total.x : total.y, 1);
      sum += __shfl_xor_sync(all_lanes, sum, 2);
      if (lane_index() % 4 < 2) *sums = sum * encoding.factor;
      left_ -= count;
      block_ = slot_ = 0;
      if (++tile_ == tiles_) tile_ = 0, ++part_;
    }
  }

  /// Where the warps leave their shares of the product with a part's matrix row, which is counted
  /// from the first of this thread block.
  __device__ __forceinline__ const float* shares_of(int part, int row) const {
    return sums_of(part, row / tile_rows) + row % tile_rows;
  }

  __device__ __forceinline__ float result(const float* shares) const {
    float sum = 0;
#pragma unroll
    for (int slot = 0; slot < warps; ++slot)
      sum += slot < layout_.slots ? shares[slot * tile_rows] : 0;
    return sum;
  }

 private:
  __device__ __forceinline__ void aim_at(int part, int block) {
    source_part_ = part;
    source_bytes_ = parts_.matrix(part).encoding.block_bytes;
    source_ = parts_.data(part) + int64_t{block} * source_bytes_;
    source_left_ = tiles_ * blocks_of(part) - block;
  }

  __device__ __forceinline__ void request_next() {
    if (unrequested_-- <= 0) return;
    if (source_left_ == 0) aim_at(source_part_ + 1, 0);
    ring_.request(source_, source_bytes_);
    source_ += source_bytes_;
    --source_left_;
  }

  __device__ __forceinline__ int blocks_of(int part) const {
    return part == layout_.parts - 1 ? layout_.last_blocks : layout_.blocks;
  }
  __device__ __forceinline__ float* sums_of(int part, int tile) const {
    return reinterpret_cast<float*>(shared_ + layout_.sums_offset) +
           (part * layout_.tiles + tile) * layout_.slots * tile_rows;
  }

  const Layout& layout_;
  const Parts parts_;
  const int tiles_;
  std::byte* shared_;
  BlockRing ring_;
  int left_, part_, tile_, block_, slot_;
  const std::byte* source_;
  int unrequested_, source_part_, source_bytes_, source_left_;
};

/// Matrices of one shape that take the same input, as gate and up do.
struct SideBySide {
  const Projection* items;
  const int& member;
  int first_tile;

  __device__ __forceinline__ const Matrix& matrix(int part) const { return items[part].matrix; }
  __device__ __forceinline__ const std::byte* data(int part) const {
    return matrix(part).tile(member, first_tile);
  }
  __device__ __forceinline__ int first_input(int) const { return 0; }
};

/// The fewest tiles a thread block may take so that `blocks_with(tiles)` blocks all run at once.
template <class Count>
int tiles_to_fill(const Hardware& hardware, int rows, int64_t bytes, int most, Count blocks_with) {
  // A long product gains more from the whole of each multiprocessor than from sharing it.
  const bool shares = rows == 1 && hardware.overlaps_launches && bytes < 20 << 20;
  const int resident = hardware.multiprocessors * (shares ? 1 : 2) / rows;
  int tiles = 1;
  while (tiles < most && blocks_with(tiles) > resident) ++tiles;
  return tiles;
}

template <class Product>
struct Task {
  Product product;
  Layout layout;
};

}  // namespace myna::cuda::streamed
