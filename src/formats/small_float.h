// Floats of eight bits and fewer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "formats/half.h"
#include "formats/unaligned.h"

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

/// NVFP4's scale. The sign is ignored, and the code of NaN means zero.
inline float from_unsigned_e4m3(uint8_t bits) {
  return bits == 0x7f ? 0 : from_f16(e4m3_as_scaled_f16(bits & 0x7f)) * 256;
}

/// Writes one group of a SCALED_FP4 row. Byte i of `codes` holds values i and i + 8.
inline void store_scaled_fp4(float scale, const std::byte* codes, int64_t group, std::byte* row) {
  std::byte* block = row + group / 2 * 20;
  store(block + group % 2 * 2, to_f16(scale / 2));
  std::memcpy(block + 4 + group % 2 * 8, codes, 8);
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
