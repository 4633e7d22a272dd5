// The shared memory of a streamed product, and how its input gets there.
#pragma once

#include "backends/cuda/kernels/bulk_copies.cuh"
#include "backends/cuda/kernels/products.h"

namespace myna::cuda::streamed {

inline constexpr int warps = 8;
inline constexpr int threads = warps * warp_lanes;
/// There is a thread for each output.
inline constexpr int most_tiles = threads / tile_rows;

/// More than the kernels declare, with what the card keeps for each block.
inline constexpr int static_shared_bytes = 6 << 10;
/// While the kernel before is running, more requests than these at once would hold it up.
inline constexpr int early_requests = 2;

/// A block of the input. Each half is scaled to the range of F16.
struct InputBlock {
  uint4 pairs[warp_lanes];  ///< For lane (g, t), its share of the two steps of group g.
  float factors[4];         ///< What undoes that scaling, by quarter.
};

/// How a launch divides its work and its shared memory. Only the last part may differ in width.
struct Layout {
  int parts, tiles;  ///< The most tiles that a thread block takes of each part.
  int blocks, last_blocks;
  int run;    ///< Blocks for each warp.
  int slots;  ///< The most warps that meet in one tile.
  int input_halves;
  int sums_offset, norm_offset, rings_offset;
  RingShape ring;
  int bytes;

  struct Needs {
    int parts, tiles, blocks, last_blocks, input_blocks, block_bytes;
    bool norm;
  };

  Layout(const Needs& needs, const Hardware& hardware)
      : parts(needs.parts),
        tiles(needs.tiles),
        blocks(needs.blocks),
        last_blocks(needs.last_blocks),
        run(divide_up(((parts - 1) * blocks + last_blocks) * tiles, warps)),
        slots(std::min(divide_up(std::max(blocks, last_blocks) - 1, run) + 1, warps)),
        input_halves(2 * needs.input_blocks),
        sums_offset(needs.input_blocks * sizeof(InputBlock)),
        norm_offset(sums_offset + parts * tiles * slots * tile_rows * 4),
        rings_offset(norm_offset + (needs.norm ? blocks * block_columns * 4 : 0)),
        ring(hardware, needs.block_bytes, run,
             (hardware.shared_bytes / 2 - static_shared_bytes - rings_offset) / warps),
        bytes(rings_offset + warps * ring.warp_bytes()) {}
};

/// Up to 128 values of the input, which one warp converts.
struct InputRun {
  const float* data;
  int count;  ///< May be more, or negative.
};

/// The input of a thread block, in its shared memory.
class Input {
 public:
  /// Each thread keeps the norm's scales that it will itself need, so no barrier has to follow.
  __device__ __forceinline__ Input(const Layout& layout, const InputNorm& norm, int width,
                                   std::byte* shared)
      : layout_(layout), norm_(norm), shared_(shared), inverse_width_(1.F / width) {
    for (int i = threadIdx.x; norm.scale && i < layout.blocks * (block_columns / 4); i += threads) {
      norm_scale()[i] = load_four(norm.scale, i * 4, width);
    }
  }

  /// Converts the half blocks that `source(index)` gives. If `aligned`, they are whole fours at
  /// aligned addresses. The caller synchronizes afterwards.
  template <class Source>
  __device__ __forceinline__ void load(bool aligned, Source source) const {
    const int count = layout_.input_halves, column = lane_index() * 4;
    float squares = 0;
    const auto convert = [&](auto together, auto read) {
      float4 values[together];
      const auto read_from = [&](int first) {
#pragma unroll
        for (int i = 0; i < together; ++i) values[i] = read(source(first + i * warps));
      };
      read_from(warp_index());
#pragma unroll 1
      for (int first = warp_index(); first < count; first += together * warps) {
        float4 scaled[together];
#pragma unroll
        for (int i = 0; i < together; ++i) {
          squares += dot(values[i], values[i]);
          scaled[i] = values[i];
          if (norm_.scale)
            scaled[i] = scaled[i] *
                        norm_scale()[min(first + i * warps, count - 1) * warp_lanes + lane_index()];
        }
        if (first + together * warps < count) read_from(first + together * warps);
        put(first, scaled);
      }
    };
    const auto read_four = [&](InputRun run) {
      return column < run.count ? *reinterpret_cast<const float4*>(run.data + column) : float4{};
    };
    if (!aligned) {
      convert(std::integral_constant<int, 1>{},
              [&](InputRun run) { return load_four(run.data, column, run.count); });
    } else if (count <= 2 * warps) {
      convert(std::integral_constant<int, 2>{}, read_four);
    } else {
      convert(std::integral_constant<int, 4>{}, read_four);
    }
    if (!norm_.enabled) return;
    squares = reduce_lanes(squares, Sum{});
    if (lane_index() == 0) squares_of_warp()[warp_index()] = squares;
  }

  __device__ __forceinline__ void load_row(const float* x, int width) const {
    load(is_aligned(x) && width % 4 == 0, [&](int index) {
      return InputRun{x + index * (block_columns / 2), width - index * (block_columns / 2)};
    });
  }

  /// What the results must be multiplied by, since the norm is left until then.
  __device__ __forceinline__ float norm_factor() const {
    if (!norm_.enabled) return 1;
    const auto* fours = reinterpret_cast<const float4*>(squares_of_warp());
    float4 sum = fours[0];
#pragma unroll
    for (int i = 1; i < warps / 4; ++i) sum = sum + fours[i];
    return rsqrtf(fmaf((sum.x + sum.y) + (sum.z + sum.w), inverse_width_, norm_.epsilon));
  }

 private:
  template <int count>
  __device__ __forceinline__ void put(int first, const float4 (&values)[count]) const {
    float largest = 0;
#pragma unroll
    for (const float4 four : values) largest = fmaxf(largest, largest_magnitude(four));
    const HalfScaling scaling(largest_in_warp(__float_as_uint(largest)));
    const int lane = lane_index(), half = first % 2;
    InputBlock* block = reinterpret_cast<InputBlock*>(shared_) + first / 2;
#pragma unroll
    for (int i = 0; i < count; ++i, block += warps / 2) {
      const uint2 pairs = pack_halves(values[i] * scaling.factor());
      uint32_t* words = &block->pairs[half * 16 + lane / 8 * 4 + lane % 2 * 2].x + lane % 8 / 2;
      if (first + i * warps >= layout_.input_halves) continue;
      words[0] = pairs.x;
      words[4] = pairs.y;
      if (lane < 2) block->factors[half * 2 + lane] = scaling.inverse();
    }
  }

  __device__ __forceinline__ float4* norm_scale() const {
    return reinterpret_cast<float4*>(shared_ + layout_.norm_offset);
  }
  static __device__ __forceinline__ float* squares_of_warp() {
    __shared__ __align__(16) float squares[warps];
    return squares;
  }

  const Layout& layout_;
  const InputNorm& norm_;
  std::byte* shared_;
  float inverse_width_;
};

}  // namespace myna::cuda::streamed
