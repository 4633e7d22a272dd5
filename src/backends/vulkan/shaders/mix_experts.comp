#version 450
// The weighted sum of the results of a token's experts. A thread takes four values.
#include "common.glsl"

SHAPE(1) uint WIDTH = 1;
SHAPE(2) uint CHOICES = 1;
SHAPE(3) uint EXPERTS = 1;
SHAPE(4) bool HAS_ADDEND = false;
const uint QUADS = (WIDTH + 3) / 4;

void main() {
  if (item_index() >= counts[0]) return;
  const uint token = item_index() / QUADS, quad = item_index() % QUADS;
  vec4 sums = vec4(0);
  for (uint i = 0; i < CHOICES; ++i) {
    const uint line = token * CHOICES + i;
    const vec4 term = Floats(buffers[2]).at[line] * load_quad(buffers[0], WIDTH, line, quad);
    sums += mix(vec4(0), term, bvec4(is_within(Integers(buffers[1]).at[line], EXPERTS)));
  }
  if (HAS_ADDEND) sums += load_quad(buffers[4], WIDTH, token, quad);
  store_quad(buffers[3], WIDTH, token, quad, sums);
}
