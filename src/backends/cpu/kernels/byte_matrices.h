// Arm's i8mm, which multiplies eight columns of two rows by those of two inputs in one instruction.
// The sums are exact, so they are those that ByteSum gives a lone input.
#pragma once

#include "backends/cpu/kernels/simd.h"

namespace myna::cpu::MYNA_ISA {

/// Adds `Steps` steps to a tile of sums. `codes(vector, step)` gives the weights, and
/// `activations(input)` the first of that input's codes.
template <int Steps, class Sum, int Inputs, int Vectors, class Codes, class Activations>
MYNA_INLINE void add_byte_matrices(Sum (&sums)[Inputs][Vectors], Codes&& codes,
                                   Activations&& activations);

#if defined(__ARM_FEATURE_MATMUL_INT8)
inline constexpr bool multiplies_byte_matrices = true;

template <int Steps, class Sum, int Inputs, int Vectors, class Codes, class Activations>
MYNA_INLINE void add_byte_matrices(Sum (&sums)[Inputs][Vectors], Codes&& codes,
                                   Activations&& activations) {
  // Turns four rows of each of two inputs into two squares of two rows and both inputs, and back.
  const auto swap_corners = [&]() MYNA_INLINED {
    MYNA_UNROLL
    for (int i = 0; i < Inputs / 2 * Vectors; ++i) {
      Ints& first = sums[i / Vectors * 2][i % Vectors].total;
      Ints& second = sums[i / Vectors * 2 + 1][i % Vectors].total;
      const Ints low = __builtin_shufflevector(first, second, 0, 1, 4, 5);
      second = __builtin_shufflevector(first, second, 2, 3, 6, 7);
      first = low;
    }
  };
  swap_corners();
  MYNA_UNROLL
  for (int step = 0; step < Steps; step += 2) {
    MYNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Words early = codes(v, step);
      const Words late = codes(v, step + 1);
      const auto low_rows = (int8x16_t)vzip1q_u32(early, late);
      const auto high_rows = (int8x16_t)vzip2q_u32(early, late);
      MYNA_UNROLL
      for (int i = 0; i < Inputs; i += 2) {
        const int8x16_t both =
            vcombine_s8(vld1_s8(activations(i) + 4 * step), vld1_s8(activations(i + 1) + 4 * step));
        sums[i][v].total = vmmlaq_s32(sums[i][v].total, both, low_rows);
        sums[i + 1][v].total = vmmlaq_s32(sums[i + 1][v].total, both, high_rows);
      }
    }
  }
  swap_corners();
}
#else
inline constexpr bool multiplies_byte_matrices = false;
#endif

}  // namespace myna::cpu::MYNA_ISA
