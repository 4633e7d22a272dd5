// A function of one or two floats, fused into a shader that makes or takes their lines.
#include "expression.glsl"

SHAPE(23) bool HAS_ACTIVATION = false;

vec2 activation_arguments;
float real_argument(uint number) {
  return number == 0 ? activation_arguments.x : activation_arguments.y;
}
int64_t integer_argument(uint number) { return 0l; }

float activated(float first, float second) {
  activation_arguments = vec2(first, second);
  float real;
  int64_t integer;
  evaluate(real, integer);
  return real;
}
