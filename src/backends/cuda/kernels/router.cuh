// Finds one row's experts with a whole block. Each thread counts the experts that beat its own,
// which takes one pass where repeated maxima would take one for each choice.
#pragma once

#include "backends/cuda/kernels/expression.cuh"
#include "backends/cuda/kernels/products.h"

namespace myna::cuda {

/// Writes `used` choices and shares to shared memory; the caller synchronizes before reading them.
__device__ __forceinline__ void route(const Router& router, int row, int used, int* choices,
                                      float* shares) {
  __shared__ __align__(16) float keys[Router::most_experts];
  const float* logits = router.logits.row(row);
  const int experts = router.experts;

  // Scores rise with logits, and normalizing cancels the softmax's denominator.
  const bool softmax = router.scores == Router::Scores::Softmax;
  const bool cancels = router.shares == Router::Shares::Normalized && router.epsilon == 0;
  const bool needs_total = softmax && (router.bias || !cancels);
  float highest = -INFINITY, total = 0;
  if (needs_total) {
    for (int i = threadIdx.x; i < experts; i += blockDim.x) highest = fmaxf(highest, logits[i]);
    highest = reduce_block(highest, -INFINITY, Largest{});
    for (int i = threadIdx.x; i < experts; i += blockDim.x) total += __expf(logits[i] - highest);
    total = block_sum(total);
  }
  const auto score = [&](float logit) {
    if (router.scores == Router::Scores::Sigmoid) return sigmoid(logit);
    return needs_total ? __expf(logit - highest) / total : logit;
  };

  for (int i = threadIdx.x; i < round_up(experts, 4); i += blockDim.x) {
    float key = -INFINITY;
    if (i < experts) key = router.bias ? score(logits[i]) + router.bias[i] : logits[i];
    keys[i] = fmaxf(key, -INFINITY);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < experts; i += blockDim.x) {
    const float key = keys[i];
    int rank = 0;
#pragma unroll 4
    for (int j = 0; j < experts; j += 4) {
      const float4 others = *reinterpret_cast<const float4*>(keys + j);
      const auto beats = [&](float other, int index) {
        return index < i ? other >= key : other > key;
      };
      rank += beats(others.x, j) + beats(others.y, j + 1) + beats(others.z, j + 2) +
              beats(others.w, j + 3);
    }
    if (rank < used) choices[rank] = i;
  }
  __syncthreads();

  if (warp_index() != 0) return;
  const bool present = lane_index() < used;
  float share = present ? score(logits[choices[lane_index()]]) : -INFINITY;
  if (router.shares == Router::Shares::Softmax || (softmax && !needs_total)) {
    share = __expf(share - reduce_lanes(share, Largest{}));
  }
  if (router.shares != Router::Shares::Scores) {
    share /= reduce_lanes(present ? share : 0, Sum{}) + router.epsilon;
  }
  if (present) shares[lane_index()] = share * router.factor;
}

}  // namespace myna::cuda
