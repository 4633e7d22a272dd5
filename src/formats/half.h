// 16-bit floats, as bit patterns. Conversions round to nearest, ties to even.
#pragma once

#include <bit>
#include <cstdint>

namespace myna {

inline float from_f16(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7fffU;
  // Moving the fields into place and fixing the exponent's bias by a product covers subnormals.
  const float finite = std::bit_cast<float>(magnitude << 13) * 0x1p112F;
  const uint32_t result =
      magnitude >= 0x7c00 ? magnitude << 13 | 0x7f800000U : std::bit_cast<uint32_t>(finite);
  return std::bit_cast<float>(result | (bits & 0x8000U) << 16);
}

inline uint16_t to_f16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = bits >> 16 & 0x8000;
  const uint32_t magnitude = bits & 0x7fffffff;
  if (magnitude > 0x7f800000) return sign | 0x7e00;
  if (magnitude >= 0x477ff000) return sign | 0x7c00;
  if (magnitude < 0x38800000) {
    // Floats near one half are spaced as F16's subnormals are, so the addition does the rounding.
    return sign | (std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7ff);
  }
  return sign | (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
}

inline float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return bits >> 16 | 0x40;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace myna
