#version 450
// Lines as F16, padded with zeros to a multiple of 64 values. Each is scaled by a power of two so
// that it cannot overflow, and ends with four words that hold the factor which undoes that.
#include "common.glsl"
#include "group.glsl"

SHAPE(1) uint COLUMNS = 1;
const uint QUADS = (COLUMNS + 63) / 64 * 16;

void main() {
  const uint line = group_index();
  if (line >= group_count) return;
  vec4 sizes = vec4(1e-20);
  for (uint quad = THREAD; quad < QUADS; quad += THREADS) {
    sizes = max(sizes, abs(load_quad(buffers[0], COLUMNS, line, quad)));
  }
  const float largest = group_max(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
  const float factor = uintBitsToFloat(floatBitsToUint(largest) & 0x7f800000u) / 16384;
  WordPairs halves = WordPairs(buffers[1]);
  for (uint quad = THREAD; quad < QUADS; quad += THREADS) {
    const vec4 values = load_quad(buffers[0], COLUMNS, line, quad) / factor;
    halves.at[line * (QUADS + 2) + quad] = uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw));
  }
  if (THREAD == 0) halves.at[line * (QUADS + 2) + QUADS] = uvec2(floatBitsToUint(factor));
}
