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

vec4 input_quad(uint line, uint quad) {
  const uint source = line / LINES_FOR_INPUT;
  if (COLUMNS % 32 == 0) return FloatQuads(buffers[1]).at[source * (COLUMNS / 4) + quad];
  return load_quad(buffers[1], COLUMNS, source, quad);
}

void store_result(uint expert, uint line, uint row, float sum) {
  if (HAS_BIAS) sum += Floats(buffers[3]).at[expert * ROWS + row];
  if (HAS_ADDEND) sum += Floats(buffers[4]).at[line * ROWS + row];
  Floats(buffers[2]).at[line * ROWS + row] = sum;
}
