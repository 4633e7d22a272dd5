#version 450
// An expression over strided operands; with one instruction, a copy.
#include "common.glsl"
#include "expression.glsl"

const uint AXES = 7;  // From the innermost; the last counts rows.

SEVEN(L, 10)
int LENGTHS[] = int[](LIST(L));

// Of the result, and then of each argument.
SEVEN(S0, 20) SEVEN(S1, 27) SEVEN(S2, 34) SEVEN(S3, 41) SEVEN(S4, 48)
SEVEN(S5, 55) SEVEN(S6, 62) SEVEN(S7, 69) SEVEN(S8, 76)
int STRIDES[] = int[](LIST(S0), LIST(S1), LIST(S2), LIST(S3), LIST(S4),
                       LIST(S5), LIST(S6), LIST(S7), LIST(S8));

// Strides may be negative, so the host passes the offsets of the result and the first argument.
uint element_of(uint operand) {
  int at = operand == 0 ? int(counts[1]) : operand == 1 ? int(counts[2]) : 0;
  uint rest = item_index();
  [[unroll]] for (uint axis = 0; axis + 1 < AXES; ++axis) {
    at += int(rest % uint(LENGTHS[axis])) * STRIDES[operand * AXES + axis];
    rest /= uint(LENGTHS[axis]);
  }
  return uint(at + int(rest) * STRIDES[operand * AXES + AXES - 1]);
}

float real_argument(uint number) { return Floats(buffers[1 + number]).at[element_of(1 + number)]; }

int64_t integer_argument(uint number) {
  return Integers(buffers[1 + number]).at[element_of(1 + number)];
}

void main() {
  if (item_index() >= counts[0]) return;
  float real;
  int64_t integer;
  evaluate(real, integer);
  if (gives_integers()) Integers(buffers[0]).at[element_of(0)] = integer;
  else Floats(buffers[0]).at[element_of(0)] = real;
}
