#version 450
// Sums, maxima, softmax and norms over the last axis. A group takes one line.
#include "common.glsl"
#include "group.glsl"

const uint SUM = 0, MAX = 1, SOFTMAX = 2, NORM = 3, CENTERED_NORM = 4;
SHAPE(1) uint KIND = 0;
SHAPE(2) uint SIZE = 1;
SHAPE(3) float EPSILON = 0;
SHAPE(4) uint SCALE_LINES = 0;
SHAPE(5) uint SHIFT_LINES = 0;
const uint QUADS = (SIZE + 3) / 4;

#define EACH_QUAD for (uint quad = THREAD; quad < QUADS; quad += THREADS)

vec4 own_quad(uint quad, float beyond) {
  const vec4 values = load_quad(buffers[0], SIZE, group_index(), quad);
  if (SIZE % 4 == 0) return values;
  return mix(vec4(beyond), values, lessThan(4 * quad + uvec4(0, 1, 2, 3), uvec4(SIZE)));
}

float line_sum() {
  float sum = 0;
  EACH_QUAD sum += dot(own_quad(quad, 0), vec4(1));
  return group_sum(sum);
}

float line_max() {
  vec4 highest = vec4(MINUS_INFINITY);
  EACH_QUAD highest = max(highest, own_quad(quad, MINUS_INFINITY));
  return group_max(largest_of(highest));
}

void softmax(uint line) {
  const float highest = line_max();
  float sum = 0;
  EACH_QUAD sum += dot(exp(own_quad(quad, MINUS_INFINITY) - highest), vec4(1));
  sum = group_sum(sum);
  EACH_QUAD store_quad(buffers[1], SIZE, line, quad, exp(own_quad(quad, 0) - highest) / sum);
}

void norm(uint line) {
  const float mean = KIND == CENTERED_NORM ? line_sum() / float(SIZE) : 0;
  float squares = 0;
  EACH_QUAD {
    const vec4 values = own_quad(quad, mean) - mean;
    squares = add_products(values, values, squares);
  }
  const float factor = inversesqrt(group_sum(squares) / float(SIZE) + EPSILON);
  EACH_QUAD {
    vec4 values = (own_quad(quad, mean) - mean) * factor;
    if (SCALE_LINES != 0) values *= load_quad(buffers[2], SIZE, line % max(SCALE_LINES, 1), quad);
    if (SHIFT_LINES != 0) values += load_quad(buffers[3], SIZE, line % max(SHIFT_LINES, 1), quad);
    store_quad(buffers[1], SIZE, line, quad, values);
  }
}

void main() {
  const uint line = group_index();
  if (KIND == SOFTMAX) {
    softmax(line);
  } else if (KIND >= NORM) {
    norm(line);
  } else {
    const float result = KIND == SUM ? line_sum() : line_max();
    if (THREAD == 0) Floats(buffers[1]).at[line] = result;
  }
}
