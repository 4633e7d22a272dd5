// Small integers of any width, packed so that a shift and a mask give a byte for each.
//
// A step is four fields of each of a strip's 16 rows. A run of steps is stored as a plane of their
// low 1, 2, 4 or 8 bits, in which several steps share each byte, and then a plane of the rest.
// Six bits have a cheaper form: three steps lie whole in the low bits of three bytes, and the
// fourth is the `overlay` of those bytes, whose top bits are chosen to make it so.
#pragma once

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/simd.h"

namespace myna::cpu::MYNA_ISA {

constexpr int low_plane_bits(int bits) { return bits >= 8 ? 8 : bits >= 4 ? 4 : bits >= 2 ? 2 : 1; }

constexpr int plane_bytes(int bits, int steps) { return steps * bits * strip_step_bytes / 8; }

constexpr uint32_t mask_of_bytes(int bits) { return 0x01010101U * ((1U << bits) - 1); }

/// A step's fields from one plane, moved to bit `Target` of each byte.
template <int Bits, int Target>
MYNA_INLINE Words read_plane(const std::byte* plane, int step) {
  const auto words = load<Words>(plane + step * Bits / 8 * strip_step_bytes);
  const int position = step * Bits % 8;
  return (position >= Target ? words >> (position - Target) : words << (Target - position)) &
         mask_of_bytes(Bits) << Target;
}

/// Whatever else the shifts bring in comes from low bits, which the packer knows and cancels.
MYNA_INLINE Words overlay(Words first, Words second, Words third) {
  return (first >> 6 ^ second >> 4 ^ third >> 2) & mask_of_bytes(6);
}

/// `run` points at the first of the rows that the vector is to hold.
template <int Bits>
MYNA_INLINE Words read_step(const std::byte* run, int steps, int step) {
  constexpr int low = low_plane_bits(Bits);
  if constexpr (low == Bits) {
    return read_plane<low, 0>(run, step);
  } else if constexpr (Bits == 6) {
    const auto stored = [&](int i) {
      return load<Words>(run + (step / 4 * 3 + i) * strip_step_bytes);
    };
    if (step % 4 < 3) return stored(step % 4) & mask_of_bytes(6);
    return overlay(stored(0), stored(1), stored(2));
  } else {
    return read_plane<low, 0>(run, step) |
           read_plane<Bits - low, low>(run + plane_bytes(low, steps), step);
  }
}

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

}  // namespace myna::cpu::MYNA_ISA
