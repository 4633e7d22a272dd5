// Copies from global to shared memory that one thread starts and the copy engine carries out.
#pragma once

#include "backends/cuda/kernels/tensor_cores.cuh"

namespace myna::cuda {

#if __CUDA_ARCH__ >= 900

/// Between ordinary writes to shared memory and the products or bulk copies that follow them.
__device__ __forceinline__ void publish_shared_memory() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// A barrier in shared memory. A phase ends when enough threads, and all bytes, have arrived.
class PhaseBarrier {
 public:
  __device__ __forceinline__ void initialize(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals)
                 : "memory");
  }

  __device__ __forceinline__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  __device__ __forceinline__ void arrive_and_expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  /// What is read only `once` is the first to leave the L2 cache.
  template <bool once = false>
  __device__ __forceinline__ void copy(void* to, const void* from, int bytes) {
    if constexpr (once) {
      asm volatile(
          "{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
          " [%0], [%1], %2, [%3], policy; }" ::"r"(shared_address(to)),
          "l"(from), "r"(bytes), "r"(address())
          : "memory");
    } else {
      asm volatile(
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, "
          "[%3];" ::"r"(shared_address(to)),
          "l"(from), "r"(bytes), "r"(address())
          : "memory");
    }
  }

  __device__ __forceinline__ void wait(int phase) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
        "@!done bra again; }" ::"r"(address()),
        "r"(phase & 1)
        : "memory");
  }

 private:
  __device__ __forceinline__ uint32_t address() const { return shared_address(&state_); }

  uint64_t state_;
};

/// True in one lane of a warp whose lanes all call it.
__device__ __forceinline__ bool is_elected() {
  uint32_t elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.b32 %0, 1, 0, one; }"
               : "=r"(elected));
  return elected;
}

#endif

/// How each warp of a block keeps blocks of weights in flight.
struct RingShape {
  static constexpr int most_stages = 8;
  static constexpr int barrier_bytes = most_stages * 8;
  int stages = 0;  ///< 0 on cards without bulk copies.
  int stage_bytes = 0;

  RingShape() = default;
  RingShape(const Hardware& hardware, int block_bytes, int blocks, int room_for_warp)
      : stages(hardware.has_bulk_copies
                   ? std::clamp(std::min(blocks, (room_for_warp - barrier_bytes) / block_bytes), 1,
                                most_stages)
                   : 0),
        stage_bytes(block_bytes) {}

  MYNA_ANYWHERE int warp_bytes() const { return stages * stage_bytes + barrier_bytes; }
};

/// One warp's queue of blocks of weights. They cost no registers on their way, and can be asked for
/// while the kernel before this one still runs. Without bulk copies a block is read where it lies.
class BlockRing {
 public:
  __device__ __forceinline__ BlockRing(const RingShape& shape, std::byte* memory)
      : shape_(shape), memory_(memory) {
#if __CUDA_ARCH__ >= 900
    if (lane_index() < shape.stages) barrier(lane_index()).initialize(1);
    publish_shared_memory();
    __syncwarp();
#endif
  }

  /// How many blocks to request before the first is taken.
  __device__ __forceinline__ int depth() const { return max(shape_.stages, 1); }

  /// The first `depth` requests fill the stages in turn; each later one follows a `take`.
  __device__ __forceinline__ void request(const std::byte* block, [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
    __syncwarp();
    if (is_elected()) {
      barrier(free_).arrive_and_expect(bytes);
      barrier(free_).copy<true>(stage(free_), block, bytes);
    }
    if (++free_ == shape_.stages) free_ = 0;
#else
    requested_ = block;
#endif
  }

  /// Waits until one of the first requests has been met.
  __device__ __forceinline__ void await([[maybe_unused]] int request) {
#if __CUDA_ARCH__ >= 900
    barrier(request).wait(0);
#endif
  }

  __device__ __forceinline__ const std::byte* take() {
#if __CUDA_ARCH__ >= 900
    const int index = oldest_;
    barrier(index).wait(phase_);
    if (++oldest_ == shape_.stages) oldest_ = 0, ++phase_;
    return stage(index);
#else
    return requested_;
#endif
  }

 private:
#if __CUDA_ARCH__ >= 900
  __device__ __forceinline__ PhaseBarrier& barrier(int index) const {
    return reinterpret_cast<PhaseBarrier*>(memory_)[index];
  }
  __device__ __forceinline__ std::byte* stage(int index) const {
    return memory_ + RingShape::barrier_bytes + index * shape_.stage_bytes;
  }

  int free_ = 0, oldest_ = 0, phase_ = 0;
#else
  const std::byte* requested_;
#endif
  const RingShape& shape_;
  std::byte* memory_;
};

}  // namespace myna::cuda
