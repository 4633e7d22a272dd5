// Random numbers that are functions of a key and an index, so that no generator has a state to save
// or disturb, and every device finds the same ones.
#pragma once

#include <cstdint>

namespace myna {

/// SplitMix64.
constexpr uint64_t random_bits(uint64_t key, uint64_t index) {
  uint64_t bits = key + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// Between 0 and 1, from the upper 52 bits.
constexpr double uniform_noise(uint64_t bits) {
  return (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52;
}

}  // namespace myna
