// The running softmax of decode_attention.cu, and the merging of its warps and blocks.
#pragma once

#include "backends/cuda/kernels/attention.cuh"

namespace myna::cuda {

inline constexpr int decode_warps = 8;
inline constexpr int decode_heads = 8;
inline constexpr int decode_keys = 16;

/// Rows are padded against bank conflicts.
template <int size>
struct DecodeMemory {
  using Row = uint16_t[size + 8];
  union Warp {
    Row tiles[2][decode_keys];
    float sums[decode_heads][size + 4];
  };
  Warp warps[decode_warps];
  Row queries[decode_heads];
  float highest[decode_heads][decode_warps], totals[decode_heads][decode_warps];
};

/// A lane's share of the softmax of heads 2t and 2t + 1, and of their sums of values.
template <int size>
struct DecodeSoftmax {
  float highest[2] = {no_score, no_score}, total[2] = {0, 0};
  float sums[size / 16][4] = {};

  /// Element i of `scores` is of key g + i / 2 * 8. Gives the weights as a product's second
  /// operand.
  __device__ __forceinline__ uint2 advance(float (&scores)[4]) {
    float shrink[2];
#pragma unroll
    for (int head = 0; head < 2; ++head) {
      float top = fmaxf(highest[head], fmaxf(scores[head], scores[head + 2]));
#pragma unroll
      for (int distance = 4; distance < warp_lanes; distance *= 2)
        top = fmaxf(top, __shfl_xor_sync(all_lanes, top, distance));
      shrink[head] = power_of_two(highest[head] - top);
      highest[head] = top;
      scores[head] = power_of_two(scores[head] - top);
      scores[head + 2] = power_of_two(scores[head + 2] - top);
      total[head] = total[head] * shrink[head] + (scores[head] + scores[head + 2]);
    }
#pragma unroll
    for (int i = 0; i < size / 4; ++i) sums[i / 4][i % 4] *= shrink[i % 2];
    return {transpose_matrix(pack_halves(scores[0], scores[1])),
            transpose_matrix(pack_halves(scores[2], scores[3]))};
  }

  __device__ __forceinline__ void store(DecodeMemory<size>& memory) {
    const int warp = warp_index(), first = lane_index() % 4 * 2;
#pragma unroll
    for (int i = 0; i < size / 4; ++i)
      memory.warps[warp].sums[first + i % 2][i / 2 * 8 + lane_index() / 4] = sums[i / 4][i % 4];
#pragma unroll
    for (int head = 0; head < 2; ++head) {
#pragma unroll
      for (int distance = 4; distance < warp_lanes; distance *= 2)
        total[head] += __shfl_xor_sync(all_lanes, total[head], distance);
      if (lane_index() >= 4) continue;
      memory.highest[first + head][warp] = highest[head];
      memory.totals[first + head][warp] = total[head];
    }
  }
};

/// One head's result so far, across a warp.
template <int size>
struct MergedHead {
  static constexpr int fours = divide_up(size, 4 * warp_lanes), floats = size + 4;
  float4 sums[fours] = {};
  float highest = no_score, total = 0;

  /// With heads of 64, the upper lanes repeat the lower ones.
  static __device__ __forceinline__ int column(int i) {
    return (i * warp_lanes + lane_index()) * 4 % size;
  }

  __device__ __forceinline__ void merge_warps(const DecodeMemory<size>& memory, int head) {
#pragma unroll
    for (const float other : memory.highest[head]) highest = fmaxf(highest, other);
#pragma unroll
    for (int warp = 0; warp < decode_warps; ++warp) {
      const float weight = power_of_two(memory.highest[head][warp] - highest);
      total += weight * memory.totals[head][warp];
#pragma unroll
      for (int i = 0; i < fours; ++i)
        sums[i] =
            *reinterpret_cast<const float4*>(&memory.warps[warp].sums[head][column(i)]) * weight +
            sums[i];
    }
  }

  /// True in the warp that arrives last, which then has the whole.
  __device__ __forceinline__ bool merge_splits(float* parts, unsigned* counter, int split,
                                               int splits) {
#pragma unroll
    for (int i = 0; i < fours; ++i)
      *reinterpret_cast<float4*>(parts + split * floats + column(i)) = sums[i];
    if (lane_index() == 0)
      *reinterpret_cast<float2*>(parts + split * floats + size) = {highest, total};
    __syncwarp();
    unsigned earlier = 0;
    if (lane_index() == 0) {
      asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                   : "=r"(earlier)
                   : "l"(counter), "r"(splits - 1)
                   : "memory");
    }
    if (__shfl_sync(all_lanes, earlier, 0) != splits - 1) return false;
    __syncwarp();

    const float2 own =
        lane_index() < splits
            ? __ldcg(reinterpret_cast<const float2*>(parts + lane_index() * floats + size))
            : float2{no_score, 0};
    constexpr int together = 16 / fours;
#pragma unroll 1
    for (int first = 0; first < splits; first += together) {
      float4 others[together][fours];
#pragma unroll
      for (int i = 0; i < together * fours; ++i) {
        others[i / fours][i % fours] = __ldcg(reinterpret_cast<const float4*>(
            parts + min(first + i / fours, splits - 1) * floats + column(i % fours)));
      }
      highest = reduce_lanes(own.x, Largest{});
      const float weight = lane_index() < splits ? power_of_two(own.x - highest) : 0;
      total = reduce_lanes(own.y * weight, Sum{});
#pragma unroll
      for (int i = 0; i < together * fours; ++i) {
        if (first == 0 && i < fours) sums[i] = {};
        sums[i % fours] =
            others[i / fours][i % fours] * __shfl_sync(all_lanes, weight, first + i / fours) +
            sums[i % fours];
      }
    }
    return true;
  }
};

}  // namespace myna::cuda
