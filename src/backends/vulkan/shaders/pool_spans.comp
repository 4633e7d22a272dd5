#version 450
// The mean of the rows of each span of tokens.
#include "common.glsl"

SHAPE(1) uint WIDTH = 1;

void main() {
  const uint item = item_index();
  if (item >= counts[0]) return;
  const uvec2 span = WordPairs(buffers[1]).at[item / WIDTH];
  float sum = 0;
  for (uint i = 0; i < span.y; ++i) {
    sum += Floats(buffers[0]).at[(span.x + i) * WIDTH + item % WIDTH];
  }
  Floats(buffers[2]).at[item] = sum / float(span.y);
}
