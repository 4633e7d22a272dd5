// Elementary functions of vectors, to within a few units of a float's last place.
#pragma once

#include "backends/cpu/kernels/simd.h"

namespace myna::cpu::MYNA_ISA {

inline constexpr float infinity = __builtin_inff();

/// Coefficients from the constant term up.
template <class... Higher>
MYNA_INLINE Floats polynomial(Floats x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return fma(polynomial(x, higher...), x, splat(lowest));
  }
}

MYNA_INLINE Floats abs(Floats x) { return (Floats)((Words)x & 0x7fffffff); }

MYNA_INLINE Floats with_sign_of(Floats magnitude, Floats x) {
  return (Floats)((Words)magnitude | ((Words)x & 0x80000000));
}

/// For x from -86 to 88.7: 2^n times a Taylor series of what is left.
MYNA_INLINE Floats exp_in_range(Floats x) {
  const Floats rounder = splat(0x1.8p23F);
  const Floats shifted = fma(x, splat(1.44269504F), rounder);
  const Floats n = shifted - rounder;
  const Floats rest = fma(n, splat(-1.42860677e-6F), fma(n, splat(-0.693145752F), x));
  const Floats series =
      polynomial(rest, 1.F, 1.F, 1.F / 2, 1.F / 6, 1.F / 24, 1.F / 120, 1.F / 720);
  return (Floats)((Words)series + ((Words)shifted << 23));
}

MYNA_INLINE Floats exp(Floats x) {
  // Beyond the range the product gives infinity, and keeps a NaN.
  return x < -86.F ? Floats{} : x <= 88.7F ? exp_in_range(x) : x * infinity;
}

MYNA_INLINE Floats sigmoid(Floats x) { return 1.F / (1.F + exp(-x)); }
MYNA_INLINE Floats silu(Floats x) { return x / (1.F + exp(-x)); }

MYNA_INLINE Floats tanh(Floats x) {
  const Floats near_zero = x * polynomial(x * x, 1.F, -1.F / 3, 2.F / 15, -17.F / 315, 62.F / 2835);
  return abs(x) < 0.25F ? near_zero : with_sign_of(1.F - 2.F / (exp(2.F * abs(x)) + 1.F), x);
}

/// erfc(|x|), by formula 7.1.26 of Abramowitz and Stegun: the error is below 1.5e-7.
MYNA_INLINE Floats erfc_of_magnitude(Floats x) {
  const Floats t = 1.F / fma(abs(x), splat(0.3275911F), splat(1));
  return t * polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F) *
         exp(-x * x);
}

MYNA_INLINE Floats erf(Floats x) { return with_sign_of(abs(1.F - erfc_of_magnitude(x)), x); }

MYNA_INLINE Floats gelu(Floats x) {
  const Floats tail = 0.5F * erfc_of_magnitude(x * 0.707106781F);
  return x * (x < 0.F ? tail : 1.F - tail);
}

MYNA_INLINE Floats gelu_tanh(Floats x) {
  return x / (1.F + exp(x * polynomial(x * x, -1.59576912F, -1.59576912F * 0.044715F)));
}

/// Uses log(1 + e) = 2 atanh(e / (2 + e)), whose series is short for e up to 1.
MYNA_INLINE Floats softplus(Floats x) {
  const Floats e = exp(-abs(x));
  const Floats z = e / (2.F + e);
  const Floats series =
      polynomial(z * z, 2.F, 2.F / 3, 2.F / 5, 2.F / 7, 2.F / 9, 2.F / 11, 2.F / 13);
  return fma(z, series, most(x, Floats{}));
}

}  // namespace myna::cpu::MYNA_ISA
