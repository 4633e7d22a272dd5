#version 450
// Lines as F16, padded with zeros to a multiple of 64 values, with the middle two of every four
// swapped as cooperative_product.comp decodes them. Each is scaled by a power of two so that it
// cannot overflow, and has a factor which undoes that.
#include "common.glsl"
#include "group.glsl"

SHAPE(33) uint COLUMNS = 1;
#include "source.glsl"

const uint QUADS = (COLUMNS + 63) / 64 * 16;
const uint EACH = (QUADS + THREADS - 1) / THREADS;

void main() {
  const uint line = group_index();
  vec4 values[EACH], sizes = vec4(1e-20);
  float squares = 0;
  [[unroll]] for (uint i = 0; i < EACH; ++i) {
    values[i] = source_quad(line, THREAD + i * THREADS, squares);
    sizes = max(sizes, abs(values[i]));
  }
  const float largest = group_max(largest_of(sizes));
  float factor = uintBitsToFloat(floatBitsToUint(largest) & 0x7f800000u) / 16384;
  const float inverse = 1 / factor;
  [[unroll]] for (uint i = 0; i < EACH; ++i) {
    const uint quad = THREAD + i * THREADS;
    if (quad >= QUADS) break;
    WordPairs(buffers[0]).at[line * QUADS + quad] = pack_halves(values[i].xzyw * inverse);
  }
  if (IS_NORMED) factor *= norm_factor(group_sum(squares));
  if (THREAD == 0) Floats(buffers[2]).at[line] = factor;
}
