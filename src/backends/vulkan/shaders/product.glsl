// What the products with weights share. A line is a row of the result: of a token, or with experts
// of one of a token's choices.
#include "matrix.glsl"

SHAPE(1) uint EXPERTS = 0;  // 0 for a plain matrix.
SHAPE(2) uint LINES_FOR_INPUT = 1;
SHAPE(3) bool HAS_BIAS = false;
SHAPE(4) bool HAS_ADDEND = false;

#define STACK buffers[0]
#define ROUTES buffers[5]
#define LINE_COUNT counts[0]

vec4 input_quad(uint source, uint quad) {
  if (COLUMNS % 32 == 0) return FloatQuads(buffers[1]).at[source * (COLUMNS / 4) + quad];
  return load_quad(buffers[1], COLUMNS, source, quad);
}

void store_results(uint expert, uint line, uint quad, vec4 sums) {
  if (HAS_BIAS) sums += load_quad(buffers[3], ROWS, expert, quad);
  if (HAS_ADDEND) sums += load_quad(buffers[4], ROWS, line, quad);
  store_quad(buffers[2], ROWS, line, quad, sums);
}
