// A thread block takes a row, and a thread one candidate. The arithmetic is in the precision that
// the engine's sampler uses, so that the two agree.
#include "backends/cuda/kernels/draw.h"

#include "backends/cuda/kernels/common.cuh"
#include "base/random_bits.h"

namespace myna::cuda {
namespace {

struct DrawMemory {
  Adjustment adjustments[DrawTokens::most_candidates];
  int tokens[DrawTokens::most_candidates];
  float logits[DrawTokens::most_candidates];
  double numbers[DrawTokens::most_candidates];
};

/// Puts the adjusted candidates in order. False if a logit is left that is no number or too large.
__device__ bool adjust_and_sort(DrawMemory& memory, int adjustment_count, int2 candidate) {
  const int own = threadIdx.x, token = candidate.x;
  float logit = __int_as_float(candidate.y);
  bool is_sound = logit < INFINITY;
  for (int i = 0; i < adjustment_count; ++i) {
    if (memory.adjustments[i].token == token) logit = memory.adjustments[i].apply(logit);
  }
  is_sound &= logit < INFINITY;
  memory.tokens[own] = token;
  memory.logits[own] = logit;
  if (!__syncthreads_and(is_sound)) return false;
  int rank = 0;
#pragma unroll 8
  for (int i = 0; i < blockDim.x; ++i)
    rank += memory.logits[i] > logit || (memory.logits[i] == logit && memory.tokens[i] < token);
  __syncthreads();
  memory.tokens[rank] = token;
  memory.logits[rank] = logit;
  __syncthreads();
  return true;
}

/// Of the sorted candidates; -1 where the host must say what is wrong.
__device__ int choose_token(DrawMemory& memory, const DrawTokens::Row& draw) {
  const int own = threadIdx.x, count = min(draw.top_k, blockDim.x);
  const float logit = memory.logits[own], top = memory.logits[0];
  if (!isfinite(top / draw.temperature)) return -1;
  if (count == 1) return memory.tokens[0];

  bool is_kept = logit >= top + logf(draw.min_p);
  if (draw.top_p < 1) {
    memory.numbers[own] = exp(static_cast<double>(logit) - top);
    __syncthreads();
    double total = 0, before = 0;
    for (int i = 0; i < count; ++i) {
      if (i == own) before = total;
      total += memory.numbers[i];
    }
    is_kept &= before < total * draw.top_p;
    __syncthreads();
  }
  const double noise = -log(-log1p(-uniform_noise(random_bits(draw.key, memory.tokens[own]))));
  const double scaled = static_cast<double>(logit / draw.temperature) - top / draw.temperature;
  memory.numbers[own] = is_kept || own == 0 ? scaled + noise : -INFINITY;
  __syncthreads();
  int best = 0;
  for (int i = 1; i < count; ++i) {
    if (memory.numbers[i] > memory.numbers[best]) best = i;
  }
  return memory.tokens[best];
}

__global__ void draw_tokens(const __grid_constant__ DrawTokens task) {
  __shared__ __align__(8) std::byte bytes[sizeof(DrawMemory)];
  auto& memory = *reinterpret_cast<DrawMemory*>(bytes);
  const int at = blockIdx.x * task.count + threadIdx.x;
  const DrawTokens::Row draw = task.draws[blockIdx.x];
  memory.adjustments[threadIdx.x] = task.adjustments[at];
  take_turn();
  const int2 candidate = task.sent_candidates[at] = task.candidates[at];
  __syncthreads();
  int token = -1;
  if (draw.top_k > 0 && adjust_and_sort(memory, draw.adjustment_count, candidate))
    token = choose_token(memory, draw);
  if (threadIdx.x > 0) return;
  task.drawn[blockIdx.x] = token;
  const DrawTokens::NextStep& next = task.next;
  if (!next.is_ready) return;
  *next.is_ready = 1;
  *next.token = max(token, 0);
  *next.position = ++next.sequence->position;
  next.sequence->slot = next.sequence->new_slot;
  next.sequence->new_slot = next.new_slot;
}

}  // namespace

Launch launch_of(const DrawTokens& draw, const Hardware&) {
  return make_launch("draw", draw_tokens, draw, draw.rows, draw.count);
}

}  // namespace myna::cuda
