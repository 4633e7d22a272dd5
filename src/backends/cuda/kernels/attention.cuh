// What the attention kernels share: which keys a query sees, its scores, and the running softmax.
// Scores are kept in units of log2, so that a weight is one `exp2`.
#pragma once

#include "backends/cuda/kernels/caches.cuh"
#include "backends/cuda/kernels/expression.cuh"

namespace myna::cuda {

inline constexpr float log2_of_e = 1.44269504089F;
/// The highest score before any is seen. Finite, so that differences of two are never NaN.
inline constexpr float no_score = -1e30F;

__device__ __forceinline__ float power_of_two(float exponent) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(exponent));
  return result;
}

struct KeyRange {
  int begin, end;
};

/// The keys that any token from `first` to `last` of a sequence's step sees.
__device__ __forceinline__ KeyRange visible_keys(const Attention& attention,
                                                 const Sequence& sequence, int first, int last) {
  if (attention.cross) return {0, sequence.source_length};
  KeyRange range{0, sequence.position + (attention.causal ? last + 1 : sequence.count)};
  if (attention.window == 0) return range;
  range.begin = max(0, sequence.position + first - attention.window + 1);
  if (attention.window < range.end)
    range.end = min(range.end, sequence.position + last + attention.window);
  return range;
}

MYNA_ANYWHERE bool has_plain_scores(const Attention& attention) {
  return attention.soft_cap == 0 && !attention.slopes && !attention.bias.data &&
         attention.scale > 0;
}

__device__ __forceinline__ float capped(const Attention& attention, float score) {
  if (attention.soft_cap == 0) return score;
  return attention.soft_cap * (2 * sigmoid(2 * __fdividef(score, attention.soft_cap)) - 1);
}

__device__ __forceinline__ float score_of(const Attention& attention, float product, int token,
                                          int head, int distance) {
  float score = capped(attention, product * attention.scale);
  if (attention.slopes) score -= attention.slopes[head] * abs(distance);
  if (attention.bias.data) {
    const int index = max(0, min(distance + attention.bias_origin, attention.bias_extent - 1));
    score += attention.bias.row(token)[head * attention.bias_extent + index];
  }
  return score * log2_of_e;
}

/// What a query's weighted sum of values is multiplied by in the end.
__device__ __forceinline__ float final_factor(const Attention& attention, int head, float highest,
                                              float total) {
  return 1 / (attention.sinks ? total + power_of_two(attention.sinks[head] * log2_of_e - highest)
                              : total);
}

/// The queries of one key head of one sequence, numbered token by token.
struct Queries {
  const Attention& attention;
  Sequence sequence;
  int key_head;

  __device__ __forceinline__ int count() const { return sequence.count * attention.group(); }
  __device__ __forceinline__ int offset(int query) const {
    return min(query / attention.group(), sequence.count - 1);
  }
  __device__ __forceinline__ int token(int query) const { return sequence.first + offset(query); }
  __device__ __forceinline__ int head(int query) const {
    return key_head * attention.group() + query % attention.group();
  }
  __device__ __forceinline__ KeyRange keys(int first, int last) const {
    return visible_keys(attention, sequence, offset(first), offset(last));
  }

  __device__ __forceinline__ void store(int query, int column, float4 values) const {
    const int width = attention.heads * attention.size, at = head(query) * attention.size + column;
    if (attention.gate.data) {
      const float4 gate = load_four(attention.gate.row(token(query)), at, width);
      values = values * sigmoid(gate);
    }
    store_four(attention.output, token(query), at, width, values);
  }
};

/// A lane's share of the softmax of two queries, `query` and `query + 8`, in the layout of the
/// tensor cores' sums: element i belongs to query i % 4 / 2 and key i / 4 * 8 + lane % 4 * 2 + i
/// % 2.
template <bool plain>
struct RunningSoftmax {
  float highest[2] = {no_score, no_score};
  float total[2] = {0, 0};  ///< Of this lane's keys only.

  /// Turns products into weights, and scales the earlier sums to match. `masks` may be false where
  /// both queries see all of these keys.
  template <int count, int sum_count>
  __device__ __forceinline__ void advance(const Queries& queries, int query, int first_key,
                                          bool masks, float (&scores)[count],
                                          float (&sums)[sum_count]) {
    const Attention& attention = queries.attention;
    const int lane_key = first_key + lane_index() % 4 * 2;
    const float unit = plain ? attention.scale * log2_of_e : 1;
    float shrink[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int own = query + 8 * half;
      const auto for_each_score = [&](auto use) {
#pragma unroll
        for (int i = 0; i < count / 2; ++i)
          use(scores[i / 2 * 4 + half * 2 + i % 2], i / 2 * 8 + i % 2);
      };
      if constexpr (!plain) {
        const int token = queries.token(own), head = queries.head(own);
        const int distance = queries.sequence.position + queries.offset(own) - lane_key;
        for_each_score([&](float& score, int key) {
          score = score_of(attention, score, token, head, distance - key);
        });
      }
      if (masks) {
        const KeyRange range = queries.keys(own, own);
        for_each_score([&](float& score, int key) {
          if (key < range.begin - lane_key || key >= range.end - lane_key) score = -INFINITY;
        });
      }
      float top = -INFINITY;
      for_each_score([&](float score, int) { top = fmaxf(top, score); });
      top = fmaxf(highest[half], reduce_lanes<4>(top, Largest{}) * unit);
      shrink[half] = power_of_two(highest[half] - top);
      highest[half] = top;
      float sum = 0;
      for_each_score(
          [&](float& score, int) { sum += score = power_of_two(fmaf(score, unit, -top)); });
      total[half] = total[half] * shrink[half] + sum;
    }
    // After the first keys the highest scores seldom change.
    if (__any_sync(all_lanes, shrink[0] != 1 || shrink[1] != 1)) {
#pragma unroll
      for (int i = 0; i < sum_count; ++i) sums[i] *= shrink[i % 4 / 2];
    }
  }
};

/// The weights of 16 keys as an operand for the tensor cores.
__device__ __forceinline__ void pack_weights(const float* weights, uint32_t (&pairs)[4]) {
#pragma unroll
  for (int i = 0; i < 4; ++i) pairs[i] = pack_halves(weights[2 * i], weights[2 * i + 1]);
}

inline bool suits_tensor_cores(const Attention& attention) {
  return attention.keys.type != TensorType::F32 && attention.values.type != TensorType::F32 &&
         attention.keys.size % 8 == 0 && attention.values.size % 8 == 0 && attention.size % 8 == 0;
}

/// How many values of each head one block computes; a longer head takes several blocks.
inline int value_width(const Attention& attention) {
  return attention.size <= 64 ? 64 : attention.size <= 128 ? 128 : 256;
}

}  // namespace myna::cuda
