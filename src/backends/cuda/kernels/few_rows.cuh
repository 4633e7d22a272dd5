// How a warp of few_rows_product.cu holds one block of each input row in its registers.
#pragma once

#include "backends/cuda/kernels/matrix.cuh"
#include "backends/cuda/kernels/products.h"
#include "backends/cuda/kernels/tensor_cores.cuh"

namespace myna::cuda {

class FewRowsInput {
 public:
  /// The rows arrive a block ahead in `buffer`, of `buffer_bytes`.
  __device__ __forceinline__ FewRowsInput(const FewRowsProduct& product, std::byte* buffer)
      : product_(product), buffer_(reinterpret_cast<uint4*>(buffer)) {}

  static MYNA_ANYWHERE int buffer_bytes(const FewRowsProduct& product) {
    return product.rows * block_columns * 2;
  }

  __device__ __forceinline__ void fetch(int block) {
    constexpr int staged_quarter = FewRowsProduct::most_rows * 8;
    const auto* source =
        reinterpret_cast<const uint4*>(product_.x.data) + block * 4 * staged_quarter;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int at = i % 2 * warp_lanes + lane_index();
      if (at < product_.rows * 8)
        start_copy(buffer_ + i / 2 * product_.rows * 8 + at, source + i / 2 * staged_quarter + at,
                   true);
    }
    commit_copies();
  }

  /// Takes the block that was fetched last, as operands for the tensor cores.
  __device__ __forceinline__ void take() {
    const int row = min(lane_index() % 8, product_.rows - 1);
    wait_for_copies<0>();
    __syncwarp();
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
      const uint4* line = buffer_ + (quarter * product_.rows + row) * 8;
#pragma unroll
      for (int half = 0; half < 2; ++half)
        load_matrices(pairs_[quarter][half], line + ((half * 4 + lane_index() / 8) ^ row));
    }
    __syncwarp();
  }

  __device__ __forceinline__ void multiply(float (&sums)[2][4], int index,
                                           const Quarter& weights) const {
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      const uint32_t* pairs = pairs_[index][step / 2] + step % 2 * 2;
      multiply_add(sums[step % 2], weights[step], pairs[0], pairs[1]);
    }
  }

 private:
  const FewRowsProduct& product_;
  uint4* buffer_;
  uint32_t pairs_[4][2][4];
};

}  // namespace myna::cuda
