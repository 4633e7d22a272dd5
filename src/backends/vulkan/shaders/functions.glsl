// The functions of graph/expression.h. Vulkan promises little precision for its own sine, tangent
// and quotient, so those are made here.
const uint ARGUMENT = 0, CONSTANT = 1, NEGATE = 2, ABS = 3, TO_FLOAT = 4, TO_INTEGER = 5, FLOOR = 6,
           SQRT = 7, EXP = 8, LOG = 9, SIN = 10, COS = 11, TANH = 12, ERF = 13, SIGMOID = 14,
           SOFTPLUS = 15, SILU = 16, GELU = 17, GELU_TANH = 18, ADD = 19, SUBTRACT = 20,
           MULTIPLY = 21, FLOOR_DIVIDE = 22, MODULO = 23, MIN = 24, MAX = 25, LESS = 26,
           LESS_EQUAL = 27, EQUAL = 28, DIVIDE = 29, POWER = 30, AND = 31, OR = 32, XOR = 33,
           SHIFT_LEFT = 34, SHIFT_RIGHT = 35, SELECT = 36;

// sin(x + quarters * pi / 2). The parts of pi / 2 are short, so that their multiples are exact.
float turned_sine(float x, int quarters) {
  const float turns = roundEven(x * 0.63661977);
  precise float r = fma(turns, -1.5703125, x);
  r = fma(turns, -4.837512969970703e-4, r);
  r = fma(turns, -7.549789954891882e-8, r);
  const float s = r * r;
  const int quadrant = int(turns) + quarters;
  const float value =
      (quadrant & 1) == 0
          ? r + r * s * (-1. / 6 + s * (1. / 120 + s * (-1. / 5040 + s / 362880)))
          : 1 + s * (-0.5 + s * (1. / 24 + s * (-1. / 720 + s / 40320)));
  return (quadrant & 2) == 0 ? value : -value;
}

float logistic(float x) { return 1 / (1 + exp(min(-x, 87))); }

float exact_tanh(float x) {
  const float s = x * x;
  return abs(x) < 0.2 ? x + x * s * (-1. / 3 + s * (2. / 15 - s * 17 / 315))
                      : 2 * logistic(2 * x) - 1;
}

// Formula 7.1.26 of Abramowitz and Stegun.
float complementary_erf(float x) {
  const float t = 1 / (1 + 0.3275911 * abs(x));
  const float high = 1.421413741 + t * (-1.453152027 + t * 1.061405429);
  const float tail = t * (0.254829592 + t * (-0.284496736 + t * high)) * exp(-x * x);
  return x < 0 ? 2 - tail : tail;
}

float softplus(float x) {
  const float e = exp(-abs(x));
  return max(x, 0) + (e < 0.03 ? e * (1 + e * (-0.5 + e * (1. / 3 - e / 4))) : log(1 + e));
}

float floor_quotient(float a, float b) {
  const float guess = floor(a / b);
  const float rest = fma(-guess, b, a) * sign(b);
  return guess + (rest >= abs(b) ? 1 : rest < 0 ? -1 : 0);
}

float power(float a, float b) {
  if (b == 0) return 1;
  const float size = exp2(b * log2(abs(a)));
  if (a >= 0) return size;
  return b != floor(b) ? uintBitsToFloat(0x7fc00000u) : fract(b / 2) == 0 ? size : -size;
}

float real_function(uint function, float a, float b, float c) {
  switch (function) {
    case NEGATE: return -a;
    case ABS: return abs(a);
    case FLOOR: return floor(a);
    case SQRT: return sqrt(a);
    case EXP: return exp(a);
    case LOG: return log(a);
    case SIN:
    case COS: return turned_sine(a, int(function == COS));
    case TANH: return exact_tanh(a);
    case ERF: return 1 - complementary_erf(a);
    case SIGMOID: return logistic(a);
    case SOFTPLUS: return softplus(a);
    case SILU: return a * logistic(a);
    case GELU: return a * complementary_erf(a * -0.70710678) / 2;
    case GELU_TANH: return a * logistic(1.59576912 * (a + 0.044715 * a * a * a));
    case ADD: return a + b;
    case SUBTRACT: return a - b;
    case MULTIPLY: return a * b;
    case FLOOR_DIVIDE: return floor_quotient(a, b);
    case MODULO: return a - floor_quotient(a, b) * b;
    case MIN: return min(a, b);
    case MAX: return max(a, b);
    case LESS: return float(a < b);
    case LESS_EQUAL: return float(a <= b);
    case EQUAL: return float(a == b);
    case DIVIDE: return a / b;
    case POWER: return power(a, b);
    default: return a != 0 ? b : c;
  }
}

// Through magnitudes, since Vulkan leaves the remainders of negative numbers undefined.
int64_t floor_quotient(int64_t a, int64_t b) {
  if (b == 0) return 0;
  const int64_t size = int64_t(uint64_t(abs(a)) / uint64_t(abs(b)));
  return (a < 0) == (b < 0) ? size : -size - int64_t(-size * b != a);
}

int64_t integer_function(uint function, int64_t a, int64_t b, int64_t c) {
  switch (function) {
    case NEGATE: return -a;
    case ABS: return abs(a);
    case ADD: return a + b;
    case SUBTRACT: return a - b;
    case MULTIPLY: return a * b;
    case FLOOR_DIVIDE: return floor_quotient(a, b);
    case MODULO: return b == 0 ? 0l : a - floor_quotient(a, b) * b;
    case MIN: return min(a, b);
    case MAX: return max(a, b);
    case LESS: return int64_t(a < b);
    case LESS_EQUAL: return int64_t(a <= b);
    case EQUAL: return int64_t(a == b);
    case AND: return a & b;
    case OR: return a | b;
    case XOR: return a ^ b;
    case SHIFT_LEFT: return is_within(b, 64) ? a << int(b) : 0l;
    case SHIFT_RIGHT: return is_within(b, 64) ? int64_t(uint64_t(a) >> int(b)) : 0l;
    default: return a != 0 ? b : c;
  }
}
