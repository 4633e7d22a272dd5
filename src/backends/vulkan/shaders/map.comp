#version 450
// An expression over strided operands; with one instruction, a copy. The expression is made of
// constants, so the driver unrolls its loop into straight code.
#include "common.glsl"
#include "functions.glsl"

// A specialisation constant cannot be an array, so arrays are put together from runs of seven.
#define SEVEN(name, id)                                                                   \
  SHAPE(id) int name##a = 1; SHAPE(id + 1) int name##b = 1; SHAPE(id + 2) int name##c = 1; \
  SHAPE(id + 3) int name##d = 1; SHAPE(id + 4) int name##e = 1;                           \
  SHAPE(id + 5) int name##f = 1; SHAPE(id + 6) int name##g = 1;
#define LIST(name) name##a, name##b, name##c, name##d, name##e, name##f, name##g

SHAPE(1) uint INSTRUCTIONS = 1;
const uint AXES = 7;  // From the innermost; the last counts rows.

SEVEN(L, 10)
int LENGTHS[] = int[](LIST(L));

// Of the result, and then of each argument.
SEVEN(S0, 20) SEVEN(S1, 27) SEVEN(S2, 34) SEVEN(S3, 41) SEVEN(S4, 48)
SEVEN(S5, 55) SEVEN(S6, 62) SEVEN(S7, 69) SEVEN(S8, 76)
int STRIDES[] = int[](LIST(S0), LIST(S1), LIST(S2), LIST(S3), LIST(S4),
                       LIST(S5), LIST(S6), LIST(S7), LIST(S8));

// Three words an instruction: the function and its operands, one a byte, with the sign bit set for
// an integer result; then the low and the high word of a constant.
SEVEN(C0, 100) SEVEN(C1, 107) SEVEN(C2, 114) SEVEN(C3, 121) SEVEN(C4, 128) SEVEN(C5, 135)
SEVEN(C6, 142) SEVEN(C7, 149) SEVEN(C8, 156) SEVEN(C9, 163) SEVEN(C10, 170) SEVEN(C11, 177)
SEVEN(C12, 184) SEVEN(C13, 191)
int CODE[] = int[](LIST(C0), LIST(C1), LIST(C2), LIST(C3),  LIST(C4),  LIST(C5),  LIST(C6),
                    LIST(C7), LIST(C8), LIST(C9), LIST(C10), LIST(C11), LIST(C12), LIST(C13));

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

void main() {
  if (item_index() >= counts[0]) return;
  float reals[INSTRUCTIONS];
  int64_t integers[INSTRUCTIONS];
  [[unroll]] for (uint i = 0; i < INSTRUCTIONS; ++i) {
    const uint word = uint(CODE[3 * i]), function = word & 63;
    const uint a = word >> 8 & 31, b = word >> 16 & 31, c = word >> 24 & 31;
    float real = 0;
    int64_t integer = 0;
    if (function == ARGUMENT) {
      const uint at = element_of(1 + a);
      if (int(word) < 0) integer = Integers(buffers[1 + a]).at[at];
      else real = Floats(buffers[1 + a]).at[at];
    } else if (function == CONSTANT) {
      real = intBitsToFloat(CODE[3 * i + 1]);
      integer = packInt2x32(ivec2(CODE[3 * i + 1], CODE[3 * i + 2]));
    } else if (function == TO_FLOAT) {
      real = float(integers[a]);
    } else if (function == TO_INTEGER) {
      integer = abs(reals[a]) < 9223372036854775808. ? int64_t(reals[a]) : 0l;
    } else if (int(word) < 0) {
      integer = integer_function(function, integers[a], integers[b], integers[c]);
    } else {
      real = real_function(function, reals[a], reals[b], reals[c]);
    }
    reals[i] = real;
    integers[i] = integer;
  }
  const uint last = INSTRUCTIONS - 1, at = element_of(0);
  if (CODE[3 * last] < 0) Integers(buffers[0]).at[at] = integers[last];
  else Floats(buffers[0]).at[at] = reals[last];
}
