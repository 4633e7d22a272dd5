#version 450
// Products within a row: [..., M, K] by [..., N, K]. A constant factor has a stride of 0.
#include "common.glsl"

SHAPE(1) uint M = 1;
SHAPE(2) uint N = 1;
SHAPE(3) uint K = 1;
SHAPE(4) uint WIDTH = 1;
SHAPE(5) uint LEFT_STRIDE = 0;
SHAPE(6) uint RIGHT_STRIDE = 0;

void main() {
  const uint item = item_index(), row = item / WIDTH, at = item % WIDTH;
  if (item >= counts[0]) return;
  const uint left = row * LEFT_STRIDE + at / N * K;
  const uint right = row * RIGHT_STRIDE + (at / (M * N) * N + at % N) * K;
  float sum = 0;
  for (uint i = 0; i < K; ++i) {
    sum = fma(Floats(buffers[0]).at[left + i], Floats(buffers[1]).at[right + i], sum);
  }
  Floats(buffers[2]).at[item] = sum;
}
