// How weight codes reach the multiplier on this instruction set.
#pragma once

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/simd.h"

#if defined(__AVX2__) && !defined(__AVX512VNNI__)
#define MYNA_SUMS_IN_SHORTS true
#else
#define MYNA_SUMS_IN_SHORTS false
#endif

namespace myna::cpu::MYNA_ISA {

/// Whether products of bytes come as 16-bit sums of two (short_sums.h), not as 32-bit sums of four.
inline constexpr bool sums_in_shorts = MYNA_SUMS_IN_SHORTS;

#if defined(__AVX2__)
/// Whether 8-bit codes are multiplied as unsigned bytes, like narrower ones.
inline constexpr bool multiplies_unsigned_bytes = true;
#else
inline constexpr bool multiplies_unsigned_bytes = false;
#endif

inline constexpr int run_steps = run_columns / 4;
inline constexpr int block_runs = block_columns / run_columns;

/// Unsigned codes have either offsets or a zero point, which `corrected` sums cancel by starting
/// from a share of the activations' corrections. Where group scales are `Nested` in that of their
/// block, they multiply the sums as integers.
template <int Bits, int Group, bool Offsets, bool Nested>
struct Summing {
  static constexpr int bits = Bits;
  static constexpr int group = Group;
  static constexpr bool offsets = Offsets;
  static constexpr bool nested = Nested;
  static constexpr bool corrected = !Offsets && (Bits < 8 || multiplies_unsigned_bytes);
};

}  // namespace myna::cpu::MYNA_ISA
