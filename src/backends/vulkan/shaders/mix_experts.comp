#version 450
// The weighted sum of the results of a token's experts.
#include "common.glsl"

SHAPE(1) uint WIDTH = 1;
SHAPE(2) uint CHOICES = 1;
SHAPE(3) uint EXPERTS = 1;
SHAPE(4) bool HAS_ADDEND = false;

void main() {
  const uint item = item_index();
  if (item >= counts[0]) return;
  float sum = 0;
  for (uint i = 0; i < CHOICES; ++i) {
    const uint line = item / WIDTH * CHOICES + i;
    const float term =
        Floats(buffers[2]).at[line] * Floats(buffers[0]).at[line * WIDTH + item % WIDTH];
    sum += is_within(Integers(buffers[1]).at[line], EXPERTS) ? term : 0;
  }
  if (HAS_ADDEND) sum += Floats(buffers[4]).at[item];
  Floats(buffers[3]).at[item] = sum;
}
