// Sums of products of bytes, four to a lane: the one step that instruction sets do differently.
#pragma once

#include "backends/cpu/kernels/simd.h"

namespace myna::cpu::MYNA_ISA {

#if defined(__AVX512VNNI__)
/// Whether whole unsigned bytes can be multiplied by signed ones.
inline constexpr bool multiplies_unsigned_bytes = true;
#else
inline constexpr bool multiplies_unsigned_bytes = false;
#endif

/// Each of 16 table entries chosen by a byte below 16. `table` repeats them in every 16 bytes.
MYNA_INLINE Words look_up_bytes(Words table, Words indices) {
#if defined(__AVX512F__)
  return (Words)_mm512_shuffle_epi8((__m512i)table, (__m512i)indices);
#elif defined(__AVX2__)
  return (Words)_mm256_shuffle_epi8((__m256i)table, (__m256i)indices);
#elif defined(__aarch64__)
  return (Words)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)indices);
#else
  using Bytes = uint8_t __attribute__((vector_size(lanes * 4)));
  Bytes found;
  for (int i = 0; i < lanes * 4; ++i) found[i] = ((Bytes)table)[((Bytes)indices)[i]];
  return (Words)found;
#endif
}

/// An exact sum of weight codes of `Bits` bits times activations in -127..127. Codes are unsigned,
/// except that 8-bit ones are signed where `multiplies_unsigned_bytes` is false.
template <int Bits>
struct ByteSum {
  Ints total;

#if defined(__AVX512VNNI__)
  MYNA_INLINE void add(Words codes, Ints activations, int /*step*/, int /*steps*/) {
    // The intrinsic makes GCC 12 copy the accumulator around every use.
    asm("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(codes), "v"(activations));
  }
#elif defined(__AVX2__)
  /// Narrow codes are summed in 16 bits for as many steps as cannot overflow.
  static constexpr int safe_steps = Bits <= 4 ? 8 : Bits == 5 ? 4 : Bits == 6 ? 2 : 1;
  __m256i narrow;

  MYNA_INLINE void add(Words codes, Ints activations, int step, int steps) {
    const auto w = (__m256i)codes;
    const auto x = (__m256i)activations;
    const __m256i pairs = Bits == 8
                              ? _mm256_maddubs_epi16(_mm256_abs_epi8(w), _mm256_sign_epi8(x, w))
                              : _mm256_maddubs_epi16(w, x);
    narrow = step % safe_steps == 0 ? pairs : _mm256_add_epi16(narrow, pairs);
    // The barriers keep the compiler from regrouping the sums, which runs out of registers.
    if ((step + 1) % safe_steps == 0 || step + 1 == steps) {
      total += (Ints)_mm256_madd_epi16(narrow, _mm256_set1_epi16(1));
      asm("" : "+x"(total));
    } else {
      asm("" : "+x"(narrow));
    }
  }
#elif defined(__ARM_FEATURE_DOTPROD)
  MYNA_INLINE void add(Words codes, Ints activations, int /*step*/, int /*steps*/) {
    total = vdotq_s32(total, (int8x16_t)codes, (int8x16_t)activations);
  }
#else
  MYNA_INLINE void add(Words codes, Ints activations, int /*step*/, int /*steps*/) {
    using Shorts = int16_t __attribute__((vector_size(lanes * 4)));
    const auto even = [](Words x) { return (Shorts)(x << 8) >> 8; };
    const Shorts pairs =
        even(codes) * even((Words)activations) + ((Shorts)codes >> 8) * ((Shorts)activations >> 8);
    total += ((Ints)((Words)pairs << 16) >> 16) + ((Ints)pairs >> 16);
  }
#endif
};

}  // namespace myna::cpu::MYNA_ISA
