#version 450
// RoPE over lines of any size. A thread makes one value.
#include "common.glsl"
#include "rope.glsl"

void main() {
  const uint item = item_index(), index = item % SIZE;
  if (item >= counts[0]) return;
  Floats values = Floats(buffers[4]);
  const Turn turn = turn_of(item / WIDTH, index);
  float value = values.at[item];
  if (turn.partner != index) {
    value = value * turn.own + values.at[item - index + turn.partner] * turn.other;
  }
  Floats(buffers[3]).at[item] = value;
}
