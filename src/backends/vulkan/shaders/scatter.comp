#version 450
// Each element looks for the last index that names it, so no two threads write one place.
#include "common.glsl"

SHAPE(1) uint SIZE = 1;
SHAPE(2) uint PICKS = 1;

void main() {
  const uint item = item_index();
  if (item >= counts[0]) return;
  float value = Floats(buffers[0]).at[item];
  for (uint i = 0; i < PICKS; ++i) {
    const uint pick = item / SIZE * PICKS + i;
    if (Integers(buffers[1]).at[pick] == int64_t(item % SIZE)) value = Floats(buffers[2]).at[pick];
  }
  Floats(buffers[3]).at[item] = value;
}
