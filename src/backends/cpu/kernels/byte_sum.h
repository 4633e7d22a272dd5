// Sums of products of bytes, four to a lane: the one step that instruction sets do differently.
// AVX2 has more than this step of its own: see short_sums.h.
#pragma once

#include "backends/cpu/kernels/summing.h"

namespace myna::cpu::MYNA_ISA {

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
