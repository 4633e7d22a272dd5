// Floats of eight bits and fewer.
#pragma once

#include <array>
#include <cstdint>

#include "formats/half.h"

namespace myna::formats {

/// Twice the value of each E2M1 code, which makes them integers.
inline constexpr std::array<int8_t, 16> doubled_e2m1{0, 1,  2,  3,  4,  6,  8,  12,
                                                     0, -1, -2, -3, -4, -6, -8, -12};

inline constexpr float largest_e4m3 = 448;

/// The F16 that is 1/256 of an E4M3, subnormals included. NaN is not kept.
constexpr uint16_t e4m3_as_scaled_f16(uint8_t bits) {
  return (bits & 0x80) << 8 | (bits & 0x7f) << 7;
}

inline float from_e4m3(uint8_t bits) {
  return from_f16(e4m3_as_scaled_f16(bits) | ((bits & 0x7f) == 0x7f ? 0x7c00 : 0)) * 256;
}

/// Rounds to nearest, ties to even, and saturates.
inline uint8_t to_e4m3(float value) {
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 24 & 0x80;
  const float magnitude = sign ? -value : value;
  if (!(magnitude <= largest_e4m3)) return sign | (magnitude > 0 ? 0x7e : 0x7f);
  // Floats near 2^14 are spaced as E4M3's subnormals are, so the addition does the rounding.
  if (magnitude < 0x1p-6F) return sign | (std::bit_cast<uint32_t>(magnitude + 0x1p14F) & 0xf);
  const auto bits = std::bit_cast<uint32_t>(magnitude);
  return sign | (bits - (120U << 23) + 0x7ffff + (bits >> 20 & 1)) >> 20;
}

/// The BF16 that is 2 to the power `exponent - 127`, for exponents from -6 to 254.
constexpr uint16_t power_of_two_bf16(int exponent) {
  return exponent > 0 ? exponent << 7 : 0x40 >> -exponent;
}

/// The BF16 of an E8M0 scale divided by 2^`halvings`.
constexpr uint16_t e8m0_as_bf16(uint8_t exponent, int halvings = 0) {
  return exponent == 255 ? 0x7fc0 : power_of_two_bf16(exponent - halvings);
}

}  // namespace myna::formats
