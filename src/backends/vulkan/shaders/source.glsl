// The lines that a product takes, with the RMS norm or the activation before it. The norm's factor
// is left to the end, so that one pass over the line is enough.
#include "activation.glsl"

SHAPE(20) bool IS_NORMED = false;
SHAPE(21) float EPSILON = 0;
SHAPE(22) bool HAS_SCALE = false;

#define SOURCE buffers[1]
#define SECOND_SOURCE buffers[6]  // The norm's scale, or the activation's second argument.

vec4 scaled_quad(uint line, uint quad, inout float squares) {
  const vec4 values = load_quad(SOURCE, COLUMNS, line, quad);
  if (IS_NORMED) squares = add_products(values, values, squares);
  return HAS_SCALE ? values * load_quad(SECOND_SOURCE, COLUMNS, 0, quad) : values;
}

vec4 source_quad(uint line, uint quad, inout float squares) {
  vec4 values = scaled_quad(line, quad, squares);
  if (!HAS_ACTIVATION) return values;
  const vec4 second = load_quad(SECOND_SOURCE, COLUMNS, line, quad);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    values[i] = 4 * quad + i < COLUMNS ? activated(values[i], second[i]) : 0;
  }
  return values;
}

float norm_factor(float squares) { return inversesqrt(squares / float(COLUMNS) + EPSILON); }
