#version 450
// Lines as the units of bytes.glsl, for integer_product.comp. Each has a factor for its norm.
#define WHOLE_SUBGROUPS
#include "common.glsl"
#include "group.glsl"
#include "matrix.glsl"
#include "bytes.glsl"
#include "source.glsl"

void main() {
  const uint line = group_index();
  float squares = 0;
  for (uint first = 0; first < 4 * UNITS; first += THREADS) {
    const uint octet = first + THREAD, at = 3 * (line * UNITS + octet / 4);
    const vec4 low = source_quad(line, 2 * octet, squares);
    vec4 factors;
    const uvec2 bytes = quantize_octet(low, source_quad(line, 2 * octet + 1, squares), factors);
    if (octet < 4 * UNITS) {
      WordPairs(buffers[0]).at[2 * at + octet % 4] = bytes;
      if (octet % 4 == 0) FloatQuads(buffers[0]).at[at + 2] = factors;
    }
  }
  const float factor = IS_NORMED ? norm_factor(group_sum(squares)) : 1;
  if (THREAD == 0) Floats(buffers[2]).at[line] = factor;
}
