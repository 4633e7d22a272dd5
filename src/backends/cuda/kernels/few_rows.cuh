// How a warp of few_rows_product.cu holds one block of each input row in its registers.
#pragma once

#include "backends/cuda/kernels/matrix.cuh"
#include "backends/cuda/kernels/products.h"
#include "backends/cuda/kernels/tensor_cores.cuh"

namespace myna::cuda {

/// A warp's own shared memory.
struct FewRowsScratch {
  static constexpr int rows = FewRowsProduct::most_rows;
  union {
    ScaleExchange exchange;
    uint4 quarter[rows * 8];  ///< As in `Staged`.
  };
  float factors[rows];
  float squares[rows];  ///< The warp's share of each row's sum of them.
};

class FewRowsInput {
 public:
  /// Staged rows arrive a block ahead in `buffer`, of `buffer_bytes`.
  __device__ __forceinline__ FewRowsInput(const FewRowsProduct& product, FewRowsScratch& scratch,
                                          std::byte* buffer)
      : product_(product), scratch_(scratch), buffer_(reinterpret_cast<uint4*>(buffer)) {}

  static MYNA_ANYWHERE int buffer_bytes(const FewRowsProduct& product) {
    return product.staged.data ? product.rows * block_columns * 2 : 0;
  }

  __device__ __forceinline__ void start(int block) {
    if (lane_index() < FewRowsScratch::rows) scratch_.squares[lane_index()] = 0;
    if (product_.staged.data) fetch(block);
  }

  /// Of the warps that load a block, one `counts` it towards the norm.
  __device__ __forceinline__ void load(int block, bool counts, bool has_next) {
    if (!product_.staged.data) return convert(block, counts);
    wait_for_copies<0>();
    __syncwarp();
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter)
      take(quarter, buffer_ + quarter * product_.rows * 8);
    __syncwarp();
    if (has_next) fetch(block + 1);
  }

  __device__ __forceinline__ void multiply(float (&sums)[2][4], int index,
                                           const Quarter& weights) const {
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      const uint32_t* pairs = pairs_[index][step / 2] + step % 2 * 2;
      multiply_add(sums[step % 2], weights[step], pairs[0], pairs[1]);
    }
  }

  /// What undoes the scaling of the lane's two rows, 2t and 2t + 1.
  __device__ __forceinline__ float2 factors() const { return factors_; }

 private:
  /// Of floats, half a warp takes a quarter of one row.
  static constexpr int passes = FewRowsScratch::rows / 2;
  static __device__ __forceinline__ int row_of(int pass) { return pass * 2 + lane_index() / 16; }

  __device__ __forceinline__ void fetch(int block) {
    const auto* source = reinterpret_cast<const uint4*>(product_.staged.data) +
                         block * (4 * FewRowsScratch::rows * 8);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int at = i % 2 * warp_lanes + lane_index();
      if (at < product_.rows * 8)
        start_copy(buffer_ + i / 2 * product_.rows * 8 + at,
                   source + i / 2 * (FewRowsScratch::rows * 8) + at, true);
    }
    commit_copies();
  }

  /// Takes staged rows in shared memory as operands for the tensor cores.
  __device__ __forceinline__ void take(int quarter, const uint4* rows) {
    const int row = min(lane_index() % 8, product_.rows - 1);
#pragma unroll
    for (int half = 0; half < 2; ++half)
      load_matrices(pairs_[quarter][half], rows + row * 8 + ((half * 4 + lane_index() / 8) ^ row));
  }

  __device__ __forceinline__ void convert(int block, bool counts) {
    const int first = block * block_columns + lane_index() % 16 * 4;
    const auto four_of = [&](const float* row, int quarter, bool present, float absent) {
      const int column = first + quarter * 64;
      return present && column < product_.projections.items[0].matrix.columns
                 ? *reinterpret_cast<const float4*>(row + column)
                 : float4{absent, absent, absent, absent};
    };
    float4 values[passes][4];
#pragma unroll
    for (int i = 0; i < passes * 4; ++i) {
      const int row = row_of(i / 4);
      values[i / 4][i % 4] = four_of(product_.x.row(row), i % 4, row < product_.rows, 0);
    }
    float largest[passes] = {}, squares[passes] = {};
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
      const float4 scales = four_of(product_.norm.scale, quarter, product_.norm.scale, 1);
#pragma unroll
      for (int pass = 0; pass < passes; ++pass) {
        float4& four = values[pass][quarter];
        squares[pass] += dot(four, four);
        four = four * scales;
        largest[pass] = fmaxf(largest[pass], largest_magnitude(four));
      }
    }
    uint2 halves[passes][4];
    __syncwarp();
#pragma unroll
    for (int pass = 0; pass < passes; ++pass) {
      const HalfScaling scaling(__float_as_uint(reduce_lanes<16>(largest[pass], Largest{})));
      const float sum = reduce_lanes<16>(squares[pass], Sum{});
#pragma unroll
      for (int i = 0; i < 4; ++i) halves[pass][i] = pack_halves(values[pass][i] * scaling.factor());
      if (lane_index() % 16 != 0) continue;
      scratch_.factors[row_of(pass)] = scaling.inverse();
      if (counts) scratch_.squares[row_of(pass)] += sum;
    }
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
#pragma unroll
      for (int pass = 0; pass < passes; ++pass) {
        const int row = row_of(pass);
        reinterpret_cast<uint2*>(scratch_.quarter)[row * 16 + (lane_index() % 16 ^ row * 2)] =
            halves[pass][quarter];
      }
      __syncwarp();
      take(quarter, scratch_.quarter);
      __syncwarp();
    }
    factors_ = reinterpret_cast<const float2*>(scratch_.factors)[lane_index() % 4];
  }

  const FewRowsProduct& product_;
  FewRowsScratch& scratch_;
  uint4* buffer_;
  uint32_t pairs_[4][2][4];
  float2 factors_{1, 1};
};

}  // namespace myna::cuda
