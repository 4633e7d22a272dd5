// How the tiled product gets its weights and its inputs, and multiplies them: with Hopper's
// warpgroup instructions, or on other cards a warp at a time.
#pragma once

#include "backends/cuda/kernels/matrix.cuh"
#include "backends/cuda/kernels/products.h"
#include "backends/cuda/kernels/warpgroup.cuh"

namespace myna::cuda {

inline constexpr int tiled_warps = 8;
inline constexpr int tiled_threads = tiled_warps * warp_lanes;
inline constexpr int tile_width = tiled_warps * tile_rows;
inline constexpr int staged_row_bytes = 128;

// Two ways for a warp to get its weights. `read` calls `use(index, quarter)` four times with the
// values of a block, after which there are `left` more.

/// Leaves shared memory to the inputs.
class RegisterWeights {
 public:
  __device__ __forceinline__ RegisterWeights(const RingShape&, std::byte*, const Encoding& encoding,
                                             const std::byte* first, int blocks) {
    reader_.start(encoding, first);
    prefetch_for_warp(first, min(blocks, ahead) * encoding.block_bytes);
  }

  template <Codes codes, class Use>
  __device__ __forceinline__ void read(const Encoding& encoding, int left, ScaleExchange& exchange,
                                       Use use) {
    if (left >= ahead)
      prefetch_for_warp(reader_.block() + ahead * encoding.block_bytes, encoding.block_bytes);
    if constexpr (codes != Codes::Halves) exchange.share<codes>(encoding, reader_.scales());
    reader_.read<codes>(encoding, encoding.block_bytes, left > 0, [&](int index, Quarter& quarter) {
      if constexpr (codes != Codes::Halves) exchange.apply(index, quarter);
      use(index, quarter);
    });
  }

 private:
  static constexpr int ahead = 2;
  BlockReader reader_;
};

class RingWeights {
 public:
  __device__ __forceinline__ RingWeights(const RingShape& shape, std::byte* memory,
                                         const Encoding& encoding, const std::byte* first,
                                         int blocks)
      : ring_(shape, memory), next_(first) {
#pragma unroll 1
    for (int i = 0; i < min(blocks, ring_.depth()); ++i) request(encoding);
  }

  template <Codes codes, class Use>
  __device__ __forceinline__ void read(const Encoding& encoding, int left, ScaleExchange& exchange,
                                       Use use) {
    read_values<codes>(encoding, ring_.take(), exchange, use);
    if (left >= ring_.depth()) request(encoding);
  }

 private:
  __device__ __forceinline__ void request(const Encoding& encoding) {
    ring_.request(next_, encoding.block_bytes);
    next_ += encoding.block_bytes;
  }

  BlockRing ring_;
  const std::byte* next_;
};

#ifdef MYNA_WARPGROUPS

inline constexpr int greatest_height = 128;

template <int height>
using TiledWeights = std::conditional_t<height == 128, RegisterWeights, RingWeights>;

/// A ring of quarters of the input in shared memory, which the warps take turns to fill.
template <int height, int stages>
class InputRing {
 public:
  struct Barriers {
    PhaseBarrier filled[stages], emptied[stages];
  };

  /// The caller synchronizes.
  __device__ __forceinline__ InputRing(std::byte* memory, Barriers& barriers, const Staged& x,
                                       const RowGroup& rows, int first_block, int blocks)
      : memory_(memory),
        barriers_(barriers),
        source_(reinterpret_cast<const std::byte*>(
            x.data + (int64_t{first_block} * 4 * x.rows + rows.first) * 64)),
        source_stride_(x.rows * staged_row_bytes),
        bytes_(round_up(rows.count, 8) * staged_row_bytes),
        quarters_(blocks * 4),
        warp_(uniform_warp_index()) {
    if (threadIdx.x >= stages) return;
    barriers.filled[threadIdx.x].initialize(1);
    barriers.emptied[threadIdx.x].initialize(tiled_warps);
    publish_shared_memory();
  }

  __device__ __forceinline__ void start() {
    if (warp_ < min(stages, quarters_)) fill(warp_);
  }

  __device__ __forceinline__ uint64_t acquire(unsigned quarter) {
    barriers_.filled[quarter % stages].wait(quarter / stages);
    return describe_rows(stage(quarter));
  }

  /// Refills lag behind, so that a warp seldom has to wait for the others.
  __device__ __forceinline__ void release(unsigned quarter) {
    constexpr int lag = stages / 4;
    if (is_elected()) barriers_.emptied[quarter % stages].arrive();
    if (quarter * 5 % tiled_warps != warp_ || quarter < lag || quarter - lag + stages >= quarters_)
      return;
    barriers_.emptied[(quarter - lag) % stages].wait((quarter - lag) / stages);
    fill(quarter - lag + stages);
  }

 private:
  __device__ __forceinline__ std::byte* stage(unsigned quarter) const {
    return memory_ + quarter % stages * (height * staged_row_bytes);
  }

  __device__ __forceinline__ void fill(unsigned quarter) {
    if (!is_elected()) return;
    barriers_.filled[quarter % stages].arrive_and_expect(bytes_);
    barriers_.filled[quarter % stages].copy(stage(quarter),
                                            source_ + int64_t{source_stride_} * quarter, bytes_);
  }

  std::byte* memory_;
  Barriers& barriers_;
  const std::byte* source_;
  int source_stride_, bytes_, quarters_, warp_;
};

template <int height>
__device__ __forceinline__ void multiply_quarter(float (&sums)[height / 2], Quarter& quarter,
                                                 uint64_t inputs) {
  const auto for_steps = [&](auto multiply) {
    pin(sums);
    begin_products();
#pragma unroll
    for (int step = 0; step < 4; ++step) multiply(quarter[step], inputs + 2 * step);
    finish_products();
    pin(sums);
  };
  pin(quarter);
  if constexpr (height == 16) {
    for_steps([&](const auto& a, uint64_t b) { multiply_16(sums, a, b); });
  } else if constexpr (height == 64) {
    for_steps([&](const auto& a, uint64_t b) { multiply_64(sums, a, b); });
  } else {
    for_steps([&](const auto& a, uint64_t b) { multiply_128(sums, a, b); });
  }
}

#else

inline constexpr int greatest_height = 64;

template <int height>
using TiledWeights = RegisterWeights;

/// A ring of quarters of the input in shared memory, which all threads fill.
template <int height, int stages>
class InputRing {
 public:
  struct Barriers {};

  __device__ __forceinline__ InputRing(std::byte* memory, Barriers&, const Staged& x,
                                       const RowGroup& rows, int first_block, int blocks)
      : memory_(memory),
        source_(reinterpret_cast<const std::byte*>(
            x.data + (int64_t{first_block} * 4 * x.rows + rows.first) * 64)),
        source_stride_(x.rows * staged_row_bytes),
        bytes_(round_up(rows.count, 8) * staged_row_bytes),
        quarters_(blocks * 4) {}

  __device__ __forceinline__ void start() {
#pragma unroll 1
    for (int quarter = 0; quarter < stages - 1; ++quarter) fill(quarter);
  }

  __device__ __forceinline__ const std::byte* acquire(unsigned quarter) {
    wait_for_copies<stages - 2>();
    // Warps whose matrices differ in encoding come here from different loops.
    meet<tiled_threads>();
    fill(quarter + stages - 1);
    return stage(quarter);
  }

  __device__ __forceinline__ void release(unsigned) {}

 private:
  __device__ __forceinline__ std::byte* stage(unsigned quarter) const {
    return memory_ + quarter % stages * (height * staged_row_bytes);
  }

  __device__ __forceinline__ void fill(unsigned quarter) {
#pragma unroll
    for (int first = 0; first < height * staged_row_bytes; first += tiled_threads * 16) {
      const int at = first + threadIdx.x * 16;
      if (quarter < quarters_ && at < bytes_)
        start_copy(stage(quarter) + at, source_ + int64_t{source_stride_} * quarter + at, true);
    }
    commit_copies();
  }

  std::byte* memory_;
  const std::byte* source_;
  int source_stride_, bytes_, quarters_;
};

template <int height>
__device__ __forceinline__ void multiply_quarter(float (&sums)[height / 2], Quarter& quarter,
                                                 const std::byte* inputs) {
  const int row = lane_index() % 8;
#pragma unroll
  for (int step = 0; step < 4; step += 2) {
#pragma unroll
    for (int first = 0; first < height; first += 8) {
      uint32_t b[4];
      load_matrices(b, inputs + (first + row) * staged_row_bytes +
                           ((step * 2 + lane_index() / 8) ^ row) * 16);
      multiply_add(sums + first / 2, quarter[step], b[0], b[1]);
      multiply_add(sums + first / 2, quarter[step + 1], b[2], b[3]);
    }
  }
}

// Without clusters a launch has one block along z.
__device__ __forceinline__ void synchronize_cluster() {}
__device__ __forceinline__ float4 load_from_block(const float*, int) { return {}; }

#endif

}  // namespace myna::cuda
