// Hopper's asynchronous products, which four warps issue together, and its clusters. Use them
// only under MYNA_WARPGROUPS.
#pragma once

#include "backends/cuda/kernels/bulk_copies.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define MYNA_WARPGROUPS

namespace myna::cuda {

/// Describes rows of 64 F16s with the 128-byte swizzle. Adding 1 moves it on by 16 bytes.
__device__ __forceinline__ uint64_t describe_rows(const void* shared) {
  constexpr uint64_t eight_rows = 1024 / 16, swizzle = 1;
  return shared_address(shared) / 16 | eight_rows << 16 | eight_rows << 32 | swizzle << 62;
}

/// Keeps the compiler from moving uses of the sums across a fence or a wait.
template <int count>
__device__ __forceinline__ void pin(float (&sums)[count]) {
#pragma unroll
  for (int i = 0; i < count; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

__device__ __forceinline__ void pin(uint32_t (&operands)[4][4]) {
#pragma unroll
  for (int i = 0; i < 16; ++i) asm volatile("" : "+r"(operands[i / 4][i % 4]));
}

__device__ __forceinline__ void begin_products() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void finish_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

#define MYNA_EIGHT_SUMS(i)                                                                   \
  "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3]), "+f"(sums[i + 4]), \
      "+f"(sums[i + 5]), "+f"(sums[i + 6]), "+f"(sums[i + 7])

// sums [64, n] += a [64, 16] * b [n, 16]'. Each warp has 16 rows of a and of the sums, laid out as
// for `multiply_add`, with four sums for each 8 columns.

__device__ __forceinline__ void multiply_16(float* sums, const uint32_t (&a)[4], uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7}, "
      "{%8, %9, %10, %11}, %12, 1, 1, 1, 0;"
      : MYNA_EIGHT_SUMS(0)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

/// If `transposed`, b is [16, n].
template <bool transposed = false>
__device__ __forceinline__ void multiply_64(float* sums, const uint32_t (&a)[4], uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
      "{%32, %33, %34, %35}, %36, 1, 1, 1, %37;"
      : MYNA_EIGHT_SUMS(0), MYNA_EIGHT_SUMS(8), MYNA_EIGHT_SUMS(16), MYNA_EIGHT_SUMS(24)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int{transposed}));
}

__device__ __forceinline__ void multiply_128(float* sums, const uint32_t (&a)[4], uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "
      "{%64, %65, %66, %67}, %68, 1, 1, 1, 0;"
      : MYNA_EIGHT_SUMS(0), MYNA_EIGHT_SUMS(8), MYNA_EIGHT_SUMS(16), MYNA_EIGHT_SUMS(24),
        MYNA_EIGHT_SUMS(32), MYNA_EIGHT_SUMS(40), MYNA_EIGHT_SUMS(48), MYNA_EIGHT_SUMS(56)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

/// With a in shared memory too.
__device__ __forceinline__ void multiply_64(float* sums, uint64_t a, uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
      "%32, %33, 1, 1, 1, 0, 0;"
      : MYNA_EIGHT_SUMS(0), MYNA_EIGHT_SUMS(8), MYNA_EIGHT_SUMS(16), MYNA_EIGHT_SUMS(24)
      : "l"(a), "l"(b));
}

#undef MYNA_EIGHT_SUMS

__device__ __forceinline__ void synchronize_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/// Reads the shared memory of another block of the cluster.
__device__ __forceinline__ float4 load_from_block(const float* shared, int rank) {
  float4 values;
  asm volatile(
      "{ .reg .u32 there; mapa.shared::cluster.u32 there, %4, %5;"
      "ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [there]; }"
      : "=f"(values.x), "=f"(values.y), "=f"(values.z), "=f"(values.w)
      : "r"(shared_address(shared)), "r"(rank));
  return values;
}

}  // namespace myna::cuda

#endif
