// Reading and writing the heads of a cache in each stored type, and preparing heads for it.
#pragma once

#include <cuda_bf16.h>

#include "backends/cuda/kernels/attention.h"
#include "backends/cuda/kernels/tensor_cores.cuh"

namespace myna::cuda {

/// Q8_0 and Q4_0 blocks, in 16-bit words: an F16 scale, and then the codes of 32 values.
inline constexpr int q8_block_words = 17, q4_block_words = 9;

__device__ __forceinline__ float cached_value(TensorType type, const std::byte* head, int index) {
  const auto* words = reinterpret_cast<const uint16_t*>(head);
  switch (type) {
    case TensorType::F32: return reinterpret_cast<const float*>(head)[index];
    case TensorType::F16: return half_value(words[index]);
    case TensorType::BF16: return __uint_as_float(uint32_t{words[index]} << 16);
    case TensorType::Q8_0:
      words += index / 32 * q8_block_words;
      return half_value(words[0]) * reinterpret_cast<const int8_t*>(words + 1)[index % 32];
    default:
      words += index / 32 * q4_block_words;
      const int code =
          reinterpret_cast<const uint8_t*>(words + 1)[index % 16] >> index % 32 / 16 * 4;
      return half_value(words[0]) * (code % 16 - 8);
  }
}

/// Eight values of a BF16, Q8_0 or Q4_0 head, as F16.
static __device__ __noinline__ uint4 convert_eight(TensorType type, const std::byte* head,
                                                   int index) {
  const auto* words = reinterpret_cast<const uint16_t*>(head);
  uint32_t pairs[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (type == TensorType::BF16) {
      const uint32_t word = reinterpret_cast<const uint32_t*>(words + index)[i];
      pairs[i] = pack_halves(__uint_as_float(word << 16), __uint_as_float(word & 0xffff0000U));
    } else if (type == TensorType::Q8_0) {
      const uint16_t* block = words + index / 32 * q8_block_words;
      const int codes = block[1 + index % 32 / 2 + i];
      const float scale = half_value(block[0]);
      pairs[i] =
          pack_halves(scale * static_cast<int8_t>(codes), scale * static_cast<int8_t>(codes >> 8));
    } else {
      const uint16_t* block = words + index / 32 * q4_block_words;
      const int codes = block[1 + index % 16 / 2 + i] >> index % 32 / 16 * 4;
      const float scale = half_value(block[0]);
      pairs[i] = pack_halves(scale * ((codes & 15) - 8), scale * ((codes >> 8 & 15) - 8));
    }
  }
  return {pairs[0], pairs[1], pairs[2], pairs[3]};
}

/// Starts to bring eight values of a head into shared memory as F16, or zeros if not `present`.
__device__ __forceinline__ void fetch_eight(void* to, TensorType type, const std::byte* head,
                                            int index, bool present) {
  if (type == TensorType::F16) return start_copy(to, head + (present ? index * 2 : 0), present);
  *static_cast<uint4*>(to) = present ? convert_eight(type, head, index) : uint4{};
}

/// Eight neighbouring lanes quantize a block, four values each.
__device__ __forceinline__ void store_quantized(TensorType type, uint16_t* head, int index,
                                                float4 four) {
  const unsigned team = 0xffU << (lane_index() & 24);
  const float values[4] = {four.x, four.y, four.z, four.w};
  float extreme = 0;
  const auto keep_larger = [&](float other) {
    if (fabsf(other) > fabsf(extreme) || (other == -extreme && other < 0)) extreme = other;
  };
  for (const float value : values) keep_larger(value);
  for (int distance = 4; distance > 0; distance /= 2)
    keep_larger(__shfl_xor_sync(team, extreme, distance));

  const bool bytes = type == TensorType::Q8_0;
  const __half scale = __float2half(bytes ? fabsf(extreme) / 127 : extreme / -8);
  const float inverse = __half2float(scale) != 0 ? 1 / __half2float(scale) : 0;
  uint32_t codes = 0;
  for (int i = 0; i < 4; ++i) {
    const int level = __float2int_rn(values[i] * inverse);
    codes |= (bytes ? max(-127, min(level, 127)) & 255 : max(-8, min(level, 7)) + 8) << 8 * i;
  }
  if (!bytes) codes |= __shfl_xor_sync(team, codes, 4) << 4;
  uint16_t* block = head + index / 32 * (bytes ? q8_block_words : q4_block_words);
  if (index % 32 == 0) block[0] = __half_as_ushort(scale);
  if (!bytes && index % 32 >= 16) return;
  block[1 + index % 32 / 2] = codes;
  block[2 + index % 32 / 2] = codes >> 16;
}

__device__ __forceinline__ void store_in_cache(TensorType type, std::byte* head, int index,
                                               int size, float4 four) {
  auto* words = reinterpret_cast<uint16_t*>(head);
  if (type == TensorType::F32) return store_four(reinterpret_cast<float*>(head), index, size, four);
  if (type == TensorType::Q8_0 || type == TensorType::Q4_0)
    return store_quantized(type, words, index, four);
  if (type == TensorType::F16 && size % 4 == 0) {
    *reinterpret_cast<uint2*>(words + index) = pack_halves(four);
    return;
  }
  const float values[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (index + i >= size) break;
    words[index + i] = type == TensorType::F16 ? pack_halves(values[i], 0)
                                               : __bfloat16_as_ushort(__float2bfloat16(values[i]));
  }
}

inline constexpr int head_lanes = 16;

/// The same as `prepare_head` for aligned heads of a usual size, with a token's factors worked out
/// beforehand: each value becomes own * value + other * its partner in the rotation.
template <int size>
class HeadTransform {
 public:
  __device__ __forceinline__ HeadTransform(const HeadSource& source, int token)
      : norm_(source.norm), adjacent_(source.rotation.adjacent) {
    const Rotation& rotation = source.rotation;
    const auto scale_at = [&](int at) {
      return source.norm.scale ? four_at(source.norm.scale + at) : float4{1, 1, 1, 1};
    };
#pragma unroll
    for (int i = 0; i < fours; ++i) {
      const int within = index(i) - rotation.offset, pairs = rotation.pairs;
      const bool turns = within >= 0 && within < 2 * pairs, second = within >= pairs;
      partners_[i] = index(i) + (!turns || adjacent_ ? 0 : second ? -pairs : pairs);
      own_[i] = scale_at(index(i));
      other_[i] = {};
      if (!turns) continue;
      const int pair = adjacent_ ? within / 8 * 4 : second ? within - pairs : within;
      float4 cos = four_at(rotation.cos.row(token) + pair),
             sin = four_at(rotation.sin.row(token) + pair);
      if (adjacent_) {
        cos = within % 8 ? float4{cos.z, cos.z, cos.w, cos.w} : float4{cos.x, cos.x, cos.y, cos.y};
        sin = within % 8 ? float4{-sin.z, sin.z, -sin.w, sin.w}
                         : float4{-sin.x, sin.x, -sin.y, sin.y};
      }
      other_[i] = arranged(scale_at(partners_[i])) * sin * (adjacent_ || second ? 1.F : -1.F);
      own_[i] = own_[i] * cos;
    }
  }

  /// Both halves of a warp call it. It calls `store(index, four F16s)`.
  template <class Store>
  __device__ __forceinline__ void apply(const float* x, Store store) const {
    float4 results[fours];
    float squares = 0;
#pragma unroll
    for (int i = 0; i < fours; ++i) {
      const float4 values = four_at(x + index(i));
      results[i] = values * own_[i] + arranged(four_at(x + partners_[i])) * other_[i];
      squares += dot(values, values);
    }
    squares = reduce_lanes<head_lanes>(squares, Sum{});
    const float factor = norm_.enabled ? rsqrtf(squares * (1.F / size) + norm_.epsilon) : 1;
#pragma unroll
    for (int i = 0; i < fours; ++i) store(index(i), pack_halves(results[i] * factor));
  }

 private:
  static constexpr int fours = size / (4 * head_lanes);

  static __device__ __forceinline__ int index(int i) {
    return (i * head_lanes + threadIdx.x % head_lanes) * 4;
  }
  static __device__ __forceinline__ float4 four_at(const float* at) {
    return *reinterpret_cast<const float4*>(at);
  }
  __device__ __forceinline__ float4 arranged(float4 four) const {
    return adjacent_ ? float4{four.y, four.x, four.w, four.z} : four;
  }

  const InputNorm norm_;
  const bool adjacent_;
  float4 own_[fours], other_[fours];
  int partners_[fours];
};

/// Half a warp normalizes and rotates one head, and calls `store(index, four)`. Both halves must
/// call it; one with nothing to do gives size 0. The norm's factor is applied last, so that no load
/// has to wait for it.
template <class Store>
__device__ __forceinline__ void prepare_head(const HeadSource& source, int row, int head, int size,
                                             Store store) {
  const float* x = source.x.at(row, head);
  const Rotation& rotation = source.rotation;
  const auto scaled = [&](int index) {
    const float4 values = load_four(x, index, size);
    return source.norm.scale ? values * load_four(source.norm.scale, index, size) : values;
  };
  const auto rotated = [&](int index) {
    const float4 own = scaled(index);
    const int within = index - rotation.offset, pairs = rotation.pairs;
    if (index >= size || within < 0 || within >= 2 * pairs) return own;
    const float *cos = rotation.cos.row(row), *sin = rotation.sin.row(row);
    if (rotation.adjacent) {
      const float c0 = cos[within / 2], c1 = cos[within / 2 + 1];
      const float s0 = sin[within / 2], s1 = sin[within / 2 + 1];
      return own * float4{c0, c0, c1, c1} +
             float4{-own.y, own.x, -own.w, own.z} * float4{s0, s0, s1, s1};
    }
    const bool second = within >= pairs;
    const int pair = second ? within - pairs : within;
    return own * load_four(cos, pair, pairs) + scaled(second ? index - pairs : index + pairs) *
                                                   load_four(sin, pair, pairs) *
                                                   (second ? 1.F : -1.F);
  };

  constexpr int stride = head_lanes * 4;
  const int start = threadIdx.x % head_lanes * 4;
  const float4 first = rotated(start), second = rotated(start + stride);
  float squares = 0;
  for (int index = start; source.norm.enabled && index < size; index += stride) {
    const float4 values = load_four(x, index, size);
    squares += dot(values, values);
  }
  squares = reduce_lanes<head_lanes>(squares, Sum{});
  const float factor = source.norm.enabled ? rsqrtf(squares / size + source.norm.epsilon) : 1;
#pragma unroll 1
  for (int index = start; index < size; index += stride) {
    store(index, (index == start            ? first
                  : index == start + stride ? second
                                            : rotated(index)) *
                     factor);
  }
}

}  // namespace myna::cuda
