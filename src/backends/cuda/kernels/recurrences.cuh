// What the two forms of the scan and the delta rule share.
#pragma once

#include "backends/cuda/kernels/expression.cuh"
#include "backends/cuda/kernels/recurrences.h"

namespace myna::cuda {

__device__ __forceinline__ int key_head_of(const Recurrence& recurrence, int head) {
  return recurrence.is_delta_rule ? head % recurrence.key_heads
                                  : head / (recurrence.heads / recurrence.key_heads);
}

__device__ __forceinline__ float scalar_of(const HeadScalar& scalar, float x, int head) {
  if (scalar.bias) x += scalar.bias[head];
  if (scalar.kind == HeadScalar::Kind::Sigmoid) x = sigmoid(x);
  if (scalar.kind == HeadScalar::Kind::Softplus) x = real_function(Function::Softplus, x, 0, 0);
  return scalar.factor ? x * scalar.factor[head] : x;
}

}  // namespace myna::cuda
