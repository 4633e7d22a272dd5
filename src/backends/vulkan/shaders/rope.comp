#version 450
// Turns pairs of values. A thread makes one value from its own and its partner's.
#include "common.glsl"

SHAPE(1) uint WIDTH = 1;
SHAPE(2) uint SIZE = 1;
SHAPE(3) uint PAIRS = 1;
SHAPE(4) uint OFFSET = 0;
SHAPE(5) bool ADJACENT = false;

void main() {
  const uint item = item_index();
  if (item >= counts[0]) return;
  Floats values = Floats(buffers[0]);
  float value = values.at[item];
  const uint place = item % SIZE - OFFSET;  // Wraps for the values before the offset.
  if (place < 2 * PAIRS) {
    const uint angle = item / WIDTH * PAIRS + (ADJACENT ? place / 2 : place % PAIRS);
    const uint apart = ADJACENT ? 1 : PAIRS;
    const bool is_first = ADJACENT ? place % 2 == 0 : place < PAIRS;
    const float partner = values.at[is_first ? item + apart : item - apart];
    value = value * Floats(buffers[1]).at[angle] +
            (is_first ? -partner : partner) * Floats(buffers[2]).at[angle];
  }
  Floats(buffers[3]).at[item] = value;
}
