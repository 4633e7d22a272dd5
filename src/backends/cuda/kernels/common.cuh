// What all kernels share: launch overlap, reductions, and loads and stores of four floats.
#pragma once

#include <cuda_fp16.h>

#include <algorithm>

#include "backends/cuda/kernels/operands.h"

namespace myna::cuda {

inline constexpr int warp_lanes = 32;
inline constexpr unsigned all_lanes = 0xffffffffU;

__device__ __forceinline__ int lane_index() { return threadIdx.x % warp_lanes; }
__device__ __forceinline__ int warp_index() { return threadIdx.x / warp_lanes; }
/// The shuffle tells the compiler that the whole warp has the same value.
__device__ __forceinline__ int uniform_warp_index() {
  return __shfl_sync(all_lanes, warp_index(), 0);
}
__device__ __forceinline__ int64_t thread_in_grid() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

/// While profiling, a count and then the times at which each kernel found the one before it done.
static __constant__ unsigned long long* stamps;

// A kernel starts while the one before it still runs. Until it has waited it may write nothing, and
// read only what is older than that kernel: weights, the step, and earlier steps' state. That rule
// holds because no kernel releases the next one before it has itself waited.

__device__ __forceinline__ void wait_for_previous_kernel() {
  unsigned long long* stamp = nullptr;
  if (stamps && (threadIdx.x | blockIdx.x | blockIdx.y | blockIdx.z) == 0)
    stamp = stamps + 1 + atomicAdd(stamps, 1);
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  if (stamp) asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(*stamp));
}

__device__ __forceinline__ void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ __forceinline__ void take_turn() {
  wait_for_previous_kernel();
  release_next_kernel();
}

/// Has the compiler work an address out here, before `take_turn`, and not where it is used.
template <class T>
__device__ __forceinline__ T* pinned(T* global) {
  asm volatile("" : "+l"(global));
  __builtin_assume(__isGlobal(global));
  return global;
}

/// A warp asks for a run of memory in the L2 cache. Both arguments are multiples of 16.
__device__ __forceinline__ void prefetch_for_warp([[maybe_unused]] const void* data,
                                                  [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
  if (lane_index() == 0)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(data), "r"(bytes));
#endif
}

/// The block brings a short constant, which may be null, close enough that no later read of it
/// waits for device memory.
__device__ __forceinline__ void prefetch_floats(const float* data, int count) {
  if (!data) return;
  for (int i = threadIdx.x * 8; i < count; i += blockDim.x * 8) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(data + i));
  }
}

/// A barrier for a block whose warps come to it from different places in the code.
template <int threads>
__device__ __forceinline__ void meet() {
  asm volatile("barrier.sync 1, %0;" ::"n"(threads) : "memory");
}

struct Sum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Largest {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return max(a, b);
  }
};

/// Over aligned groups of `lanes`; every lane of the warp takes part and gets its group's result.
template <int lanes = warp_lanes, class T, class Combine>
__device__ __forceinline__ T reduce_lanes(T value, Combine combine) {
#pragma unroll
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(all_lanes, value, distance));
  }
  return value;
}

__device__ __forceinline__ unsigned largest_in_warp(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(all_lanes, value);
#else
  return reduce_lanes(value, Largest{});
#endif
}

template <class T, class Combine>
__device__ __forceinline__ T reduce_block(T value, T identity, Combine combine) {
  __shared__ T of_warp[warp_lanes];
  value = reduce_lanes(value, combine);
  __syncthreads();
  if (lane_index() == 0) of_warp[warp_index()] = value;
  __syncthreads();
  return reduce_lanes(lane_index() * warp_lanes < blockDim.x ? of_warp[lane_index()] : identity,
                      combine);
}

__device__ __forceinline__ float block_sum(float value) { return reduce_block(value, 0.F, Sum{}); }

__device__ __forceinline__ float4 operator+(float4 a, float4 b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}
__device__ __forceinline__ float4 operator*(float4 a, float4 b) {
  return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w};
}
__device__ __forceinline__ float4 operator*(float4 a, float b) {
  return {a.x * b, a.y * b, a.z * b, a.w * b};
}
__device__ __forceinline__ float dot(float4 a, float4 b) {
  return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

/// Values `index` to `index + 3` of a row of any alignment, with zeros from `width` on.
__device__ __forceinline__ float4 load_four(const float* row, int index, int width) {
  const float* at = row + index;
  if (index + 4 <= width && is_aligned(at)) return *reinterpret_cast<const float4*>(at);
  return {index < width ? at[0] : 0, index + 1 < width ? at[1] : 0, index + 2 < width ? at[2] : 0,
          index + 3 < width ? at[3] : 0};
}

__device__ __forceinline__ void store_four(float* row, int index, int width, float4 values) {
  float* at = row + index;
  if (index + 4 <= width && is_aligned(at)) {
    *reinterpret_cast<float4*>(at) = values;
    return;
  }
  if (index < width) at[0] = values.x;
  if (index + 1 < width) at[1] = values.y;
  if (index + 2 < width) at[2] = values.z;
  if (index + 3 < width) at[3] = values.w;
}

/// Two F16s in a word. Values beyond F16's range stop at its ends.
__device__ __forceinline__ uint32_t pack_halves(float low, float high) {
  uint32_t word;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.satfinite.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
#else
  const auto limited = [](float value) {
    return __half_as_ushort(__float2half(fabsf(value) > 65504 ? copysignf(65504, value) : value));
  };
  word = limited(low) | uint32_t{limited(high)} << 16;
#endif
  return word;
}

__device__ __forceinline__ uint2 pack_halves(float4 values) {
  return {pack_halves(values.x, values.y), pack_halves(values.z, values.w)};
}

__device__ __forceinline__ float largest_magnitude(float4 four) {
  return fmaxf(fmaxf(fabsf(four.x), fabsf(four.y)), fmaxf(fabsf(four.z), fabsf(four.w)));
}

/// A power of two that takes the largest of some values to between 2^10 and 2^11, so that F16 can
/// hold them.
class HalfScaling {
 public:
  __device__ __forceinline__ explicit HalfScaling(unsigned bits_of_largest)
      : exponent_(max(bits_of_largest >> 23, 11U) - 10) {}

  __device__ __forceinline__ float factor() const {
    return __int_as_float((254 - exponent_) << 23);
  }
  __device__ __forceinline__ float inverse() const { return __int_as_float(exponent_ << 23); }

 private:
  int exponent_;
};

__device__ __forceinline__ float half_value(uint32_t bits) {
  return __half2float(__ushort_as_half(static_cast<uint16_t>(bits)));
}

/// `column` is a multiple of 4. Staged columns from `width` on become zeros.
__device__ __forceinline__ void store_four(const Output& output, int row, int column, int width,
                                           float4 values) {
  if (output.plain.data) store_four(output.plain.row(row), column, width, values);
  if (!output.staged.data) return;
  if (column + 4 > width) {
    values = {column < width ? values.x : 0, column + 1 < width ? values.y : 0,
              column + 2 < width ? values.z : 0, 0};
  }
  *reinterpret_cast<uint2*>(output.staged.at(row, column)) = pack_halves(values);
}

/// Likewise, for rows that are whole fours.
__device__ __forceinline__ void store_aligned_four(const Output& output, int row, int column,
                                                   float4 values) {
  if (output.plain.data) *reinterpret_cast<float4*>(output.plain.row(row) + column) = values;
  if (output.staged.data)
    *reinterpret_cast<uint2*>(output.staged.at(row, column)) = pack_halves(values);
}

/// Copies a float or an integer, or zero if `from` is null.
__device__ __forceinline__ void copy_element(std::byte* to, int64_t to_index, const std::byte* from,
                                             int64_t from_index, int element_bytes) {
  if (element_bytes == 4) {
    reinterpret_cast<float*>(to)[to_index] =
        from ? reinterpret_cast<const float*>(from)[from_index] : 0;
  } else {
    reinterpret_cast<int64_t*>(to)[to_index] =
        from ? reinterpret_cast<const int64_t*>(from)[from_index] : 0;
  }
}

template <class Parameters>
static Launch make_launch(const char* name, void (*kernel)(Parameters),
                          const Parameters& parameters, dim3 grid, int threads,
                          int shared_bytes = 0) {
  const auto* bytes = reinterpret_cast<const std::byte*>(&parameters);
  return {.name = name,
          .kernel = reinterpret_cast<const void*>(kernel),
          .grid = grid,
          .threads = threads,
          .shared_bytes = shared_bytes,
          .parameters = std::vector<std::byte>(bytes, bytes + sizeof parameters),
          .stamps_symbol = &stamps};
}

/// For kernels with one thread an element.
template <class Parameters>
static Launch launch_elements(const char* name, void (*kernel)(Parameters),
                              const Parameters& parameters, int64_t elements) {
  constexpr int threads = 256;
  return make_launch(name, kernel, parameters, static_cast<unsigned>(divide_up(elements, threads)),
                     threads);
}

/// For kernels with one block a row.
inline int threads_for(int64_t items, int most = 512) {
  return static_cast<int>(std::clamp<int64_t>(round_up(items, warp_lanes), warp_lanes, most));
}

}  // namespace myna::cuda
