#version 450
// Reads a buffer as fast as the device can, to measure that. A thread takes eight vectors.
#include "common.glsl"

void main() {
  WordQuads memory = WordQuads(buffers[0]);
  const uint first = group_index() * THREADS * 8 + THREAD;
  uvec4 mixed = uvec4(0);
  [[unroll]] for (uint i = 0; i < 8; ++i) mixed ^= memory.at[first + i * THREADS];
  // A store that could happen keeps the loads.
  if (mixed == uvec4(1, 2, 3, 4)) memory.at[first] = mixed;
}
