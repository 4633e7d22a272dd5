// The warps of large_product.cu that multiply, and the memory that they share with the others.
#pragma once

#include "backends/cuda/kernels/expression.cuh"
#include "backends/cuda/kernels/matrix.cuh"
#include "backends/cuda/kernels/products.h"
#include "backends/cuda/kernels/warpgroup.cuh"

namespace myna::cuda {

inline constexpr int large_warps = 8;
inline constexpr int large_tiles = 2 * large_warps;
inline constexpr int large_height = 128;
inline constexpr int large_threads = (large_warps + 4) * warp_lanes;
inline constexpr int large_row_bytes = 128;

/// Two stages of weights follow this.
struct LargeMemory {
  std::byte inputs[4][large_height * large_row_bytes];  ///< The quarters of a block.
  union Own {
    ScaleExchange exchanges[2];
    float results[8][2 * tile_rows + 4];
  };
  Own of_warp[large_warps];
};

struct LargeTask {
  TiledProducts products;
  int down = 0, across = 0;  ///< Patches.
  /// Those of the shared expert come first, since they may take the longest.
  int shared_patches = 0, shared_across = 0;
  int block_bytes = 0;

  MYNA_ANYWHERE int patches() const { return shared_patches + down * across; }
};

MYNA_ANYWHERE int patches_across(const Projections& projections, int output) {
  return divide_up(projections.items[output].matrix.tiles(),
                   projections.activated ? large_warps : large_tiles);
}

#ifdef MYNA_WARPGROUPS

struct LargeBarriers {
  PhaseBarrier inputs_filled[4], inputs_emptied[4], weights_filled[2], weights_emptied[2];
};

struct Patch {
  RowGroup rows;
  int output, across;
  const TiledProduct* product;
};

/// One of the warps that multiply.
class LargeWarp {
 public:
  __device__ __forceinline__ LargeWarp(const LargeTask& task, LargeBarriers& barriers,
                                       LargeMemory& memory, int warp)
      : task_(task), barriers_(barriers), memory_(memory), warp_(warp) {}

  __device__ __forceinline__ void run(const Patch& patch) {
    const Projections& projections = patch.product->projections;
    const Matrix& matrix = projections.items[patch.output].matrix;
    const int first =
        (patch.across * large_warps + warp_) * (projections.activated ? tile_rows : 2 * tile_rows);
    const Floats& residual = projections.residual.rows;
    for (int row = lane_index(); residual.data && first < matrix.rows && row < patch.rows.count;
         row += warp_lanes) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(residual.row(patch.rows.first + row) + first));
    }

    const float second_boost =
        projections.items[projections.activated ? 1 : patch.output].matrix.encoding.boost;
    with_encoding(
        matrix.encoding, [&](auto kind, const Encoding& known) __attribute__((always_inline)) {
          constexpr Codes codes = decltype(kind)::codes;
          if constexpr (decltype(kind)::is_usual) {
            if (patch.rows.count <= large_height / 2)
              return multiply<codes, true>(known, second_boost, matrix.blocks());
          }
          if constexpr (codes != Codes::Halves)
            multiply<codes, false>(known, second_boost, matrix.blocks());
        });
    if (first >= matrix.rows) return;
    projections.activated ? write_gated(patch, first) : write_plain(patch, first);
  }

 private:
  template <Codes codes, bool half_full>
  __device__ __forceinline__ void multiply(const Encoding& encoding, float second_boost,
                                           int blocks) {
    ScaleExchange* exchanges = memory_.of_warp[warp_].exchanges;
    const uint64_t inputs = describe_rows(memory_.inputs);

#pragma unroll
    for (int i = 0; i < large_height; ++i) sums_[i % 2][i / 2] = 0;
    pin(sums_[0]);
    pin(sums_[1]);
#pragma unroll 1
    for (int block = 0; block < blocks; ++block, ++count_) {
      const std::byte* weights = reinterpret_cast<const std::byte*>(&memory_ + 1) +
                                 (count_ % 2 * large_tiles + 2 * warp_) * task_.block_bytes;
      barriers_.weights_filled[count_ % 2].wait(count_ / 2);
#pragma unroll
      for (int tile = 0; tile < 2; ++tile) {
        Encoding own = encoding;
        if (tile == 1) own.boost = second_boost;
        ScaleRecord record;
        record.load(own, weights + tile * task_.block_bytes + own.records_offset(), lane_index());
        exchanges[tile].share<codes>(own, record);
      }
      uint4 straddling[2] = {};
#pragma unroll
      for (int index = 0; index < 4; ++index) {
        Quarter quarters[2];
#pragma unroll
        for (int tile = 0; tile < 2; ++tile) {
          const auto take = [&](int unit) {
            return reinterpret_cast<const uint4*>(weights + tile * task_.block_bytes +
                                                  unit * unit_bytes)[lane_index()];
          };
          unpack_quarter<codes>(encoding, index, take, straddling[tile], quarters[tile]);
          exchanges[tile].apply(index, quarters[tile]);
          pin(quarters[tile]);
          if (tile == 0) barriers_.inputs_filled[index].wait(count_);
          begin_products();
#pragma unroll
          for (int step = 0; step < 4; ++step) {
            const uint64_t b = inputs + index * sizeof memory_.inputs[0] / 16 + 2 * step;
            half_full ? multiply_64(sums_[tile], quarters[tile][step], b)
                      : multiply_128(sums_[tile], quarters[tile][step], b);
          }
        }
        finish_products();
        release(barriers_.inputs_emptied[index]);
      }
      release(barriers_.weights_emptied[count_ % 2]);
    }
    pin(sums_[0]);
    pin(sums_[1]);
  }

  static __device__ __forceinline__ void release(PhaseBarrier& barrier) {
    if (is_elected()) barrier.arrive();
  }

  /// Puts eight rows of both tiles in shared memory, side by side.
  __device__ __forceinline__ const auto& transposed(int round) {
    auto& results = memory_.of_warp[warp_].results;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 8; ++i)
      results[lane_index() % 4 * 2 + i % 2][i / 2 * 8 + lane_index() / 4] =
          sums_[i / 4][round * 4 + i % 4];
    __syncwarp();
    return results;
  }

  static __device__ __forceinline__ float4 four_at(const float* at) {
    return *reinterpret_cast<const float4*>(at);
  }
  static __device__ __forceinline__ float4 bias_at(const Projection& item, int expert, int column) {
    return item.bias ? four_at(item.bias_of(expert) + column) : float4{};
  }

  __device__ __forceinline__ void write_gated(const Patch& patch, int first) {
    const Projections& projections = patch.product->projections;
    const RowGroup& rows = patch.rows;
    const Projection &gate = projections.items[0], &up = projections.items[1];
    const int own = lane_index() / 4, offset = lane_index() % 4 * 4;
    const float4 gate_bias = bias_at(gate, rows.expert, first + offset),
                 up_bias = bias_at(up, rows.expert, first + offset);
    const float gate_factor = gate.matrix.encoding.correction(),
                up_factor = up.matrix.encoding.correction();
    const bool is_silu = projections.activation.kind == Activation::Kind::Silu;
    const float linear = is_silu ? 1 : gelu_linear, cubic = is_silu ? 0 : gelu_cubic;
    uint16_t* output = projections.outputs[0].staged.at(rows.first + own, first + offset);
#pragma unroll
    for (int round = 0; round < large_height / 8; ++round) {
      const float* row = transposed(round)[own] + offset;
      const float4 x = four_at(row) * gate_factor + gate_bias;
      const float4 values = x *
                            sigmoid(x * (x * x * cubic + float4{linear, linear, linear, linear})) *
                            (four_at(row + tile_rows) * up_factor + up_bias);
      if (round * 8 + own < rows.count)
        *reinterpret_cast<uint2*>(output + round * 8 * 64) = pack_halves(values);
    }
  }

  __device__ __forceinline__ void write_plain(const Patch& patch, int first) {
    const Projections& projections = patch.product->projections;
    const Projection& item = projections.items[patch.output];
    const Residual& residual = projections.residual;
    const Strided<float>& output = projections.outputs[patch.output].plain;
    const int own = lane_index() / 8, offset = lane_index() % 8 * 4, count = patch.rows.count - own;
    const float4 bias = bias_at(item, patch.rows.expert, first + offset) * residual.factor;
    const float factor = item.matrix.encoding.correction() * residual.factor;
    const float* from = residual.rows.row(patch.rows.first + own) + first + offset;
    float* to = output.row(patch.rows.first + own) + first + offset;
    // The residuals of several rounds are in flight together.
    constexpr int together = 2;
#pragma unroll
    for (int start = 0; start < large_height / 8; start += together) {
      float4 added[2 * together];
#pragma unroll
      for (int i = 0; i < 2 * together; ++i, from += 4 * residual.rows.stride)
        added[i] = residual.rows.data && start * 8 + i * 4 < count ? four_at(from) : float4{};
#pragma unroll
      for (int round = 0; round < together; ++round) {
        const auto& results = transposed(start + round);
#pragma unroll
        for (int half = 0; half < 2; ++half, to += 4 * output.stride) {
          const float4 values =
              four_at(results[half * 4 + own] + offset) * factor + bias + added[2 * round + half];
          if ((start + round) * 8 + half * 4 < count) *reinterpret_cast<float4*>(to) = values;
        }
      }
    }
  }

  const LargeTask& task_;
  LargeBarriers& barriers_;
  LargeMemory& memory_;
  const int warp_;
  unsigned count_ = 0;  ///< Of the blocks of weights so far.
  float sums_[2][large_height / 2];
};

#endif

}  // namespace myna::cuda
