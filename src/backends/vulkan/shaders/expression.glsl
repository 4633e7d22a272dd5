// An expression of graph/expression.h. It is made of constants, so the driver unrolls its loop into
// straight code. The shader defines the two functions that give the arguments.
#include "functions.glsl"

float real_argument(uint number);
int64_t integer_argument(uint number);

// A specialisation constant cannot be an array, so arrays are put together from runs of seven.
#define SEVEN(name, id)                                                                   \
  SHAPE(id) int name##a = 1; SHAPE(id + 1) int name##b = 1; SHAPE(id + 2) int name##c = 1; \
  SHAPE(id + 3) int name##d = 1; SHAPE(id + 4) int name##e = 1;                           \
  SHAPE(id + 5) int name##f = 1; SHAPE(id + 6) int name##g = 1;
#define LIST(name) name##a, name##b, name##c, name##d, name##e, name##f, name##g

SHAPE(99) uint INSTRUCTIONS = 1;

// Three words an instruction: the function and its operands, one a byte, with the sign bit set for
// an integer result; then the low and the high word of a constant.
SEVEN(C0, 100) SEVEN(C1, 107) SEVEN(C2, 114) SEVEN(C3, 121) SEVEN(C4, 128) SEVEN(C5, 135)
SEVEN(C6, 142) SEVEN(C7, 149) SEVEN(C8, 156) SEVEN(C9, 163) SEVEN(C10, 170) SEVEN(C11, 177)
SEVEN(C12, 184) SEVEN(C13, 191)
int CODE[] = int[](LIST(C0), LIST(C1), LIST(C2), LIST(C3),  LIST(C4),  LIST(C5),  LIST(C6),
                    LIST(C7), LIST(C8), LIST(C9), LIST(C10), LIST(C11), LIST(C12), LIST(C13));

bool gives_integers() { return CODE[3 * (INSTRUCTIONS - 1)] < 0; }

void evaluate(out float real_result, out int64_t integer_result) {
  float reals[INSTRUCTIONS];
  int64_t integers[INSTRUCTIONS];
  [[unroll]] for (uint i = 0; i < INSTRUCTIONS; ++i) {
    const uint word = uint(CODE[3 * i]), function = word & 63;
    const uint a = word >> 8 & 31, b = word >> 16 & 31, c = word >> 24 & 31;
    float real = 0;
    int64_t integer = 0;
    if (function == ARGUMENT) {
      if (int(word) < 0) integer = integer_argument(a);
      else real = real_argument(a);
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
  real_result = reals[INSTRUCTIONS - 1];
  integer_result = integers[INSTRUCTIONS - 1];
}
