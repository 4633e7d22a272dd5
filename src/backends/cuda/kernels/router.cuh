// Finds one row's experts with one warp. No expert below the used-th largest of the lanes' own
// maxima can be chosen. Few pass that bar, and they find their places by counting.
#pragma once

#include "backends/cuda/kernels/expression.cuh"
#include "backends/cuda/kernels/products.h"

namespace myna::cuda {

/// One warp of a block writes `used` choices and, unless null, shares.
template <class Index>
__device__ __forceinline__ void route(const Router& router, int row, int used, Index* choices,
                                      float* shares) {
  __shared__ float keys[Router::most_experts], chosen[Router::most_used];
  __shared__ int passed[Router::most_experts];
  const float* logits = router.logits.row(row);
  const int lane = lane_index();
  float best = -INFINITY;
#pragma unroll 1
  for (int first = lane; first < router.experts; first += 8 * warp_lanes) {
    float own[8];
#pragma unroll
    for (int i = 0; i < 8; ++i)
      own[i] = __ldcg(logits + min(first + i * warp_lanes, router.experts - 1));
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      keys[first + i * warp_lanes] = fmaxf(own[i], -INFINITY);
      if (first + i * warp_lanes < router.experts) best = fmaxf(best, own[i]);
    }
  }
  int better = 0;
#pragma unroll
  for (int other = 0; other < warp_lanes; ++other)
    better += __shfl_sync(all_lanes, best, other) > best;
  const unsigned last = largest_in_warp(better < used ? better * warp_lanes + lane : 0);
  const float bar = __shfl_sync(all_lanes, best, last % warp_lanes);

  int count = 0;
#pragma unroll 4
  for (int i = lane; i < round_up(router.experts, warp_lanes); i += warp_lanes) {
    const bool passes = i < router.experts && keys[i] >= bar;
    const unsigned all = __ballot_sync(all_lanes, passes);
    if (passes) passed[count + __popc(all & ((1U << lane) - 1))] = i;
    count += __popc(all);
  }
  __syncwarp();
#pragma unroll 1
  for (int i = lane; i < count; i += warp_lanes) {
    const float key = keys[passed[i]];
    int rank = 0;
#pragma unroll 8
    for (int j = 0; j < count; ++j) rank += j < i ? keys[passed[j]] >= key : keys[passed[j]] > key;
    if (rank < used) choices[rank] = passed[i], chosen[rank] = key;
  }
  if (!shares) return;

  __syncwarp();
  const float highest = chosen[0], share = lane < used ? __expf(chosen[lane] - highest) : 0;
  float total = router.shares_among_chosen ? share : 0;
  for (int i = lane; !router.shares_among_chosen && i < router.experts; i += warp_lanes)
    total += __expf(keys[i] - highest);
  total = reduce_lanes(total, Sum{});
  if (lane < used) shares[lane] = share / total;
}

}  // namespace myna::cuda
