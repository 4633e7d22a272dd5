// The noise of a draw. The token with the highest logit plus Gumbel noise is a draw from the
// softmax. Of a key's random numbers, those with indices below 2^32 belong to tokens.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "base/random_bits.h"

namespace myna {

/// Of mean 1. Gumbel noise is minus its logarithm.
inline double exponential_noise(uint64_t bits) { return -std::log1p(-uniform_noise(bits)); }

/// A bound on that Gumbel noise, which takes no logarithm.
inline double most_gumbel_noise(uint64_t bits) {
  return (std::countl_zero(bits) + 1) * std::numbers::ln2;
}

/// Gumbel noise for a block of tokens, made from its maximum downwards, so that one number shows
/// whether any of them could win. The least of 64 exponentials is an exponential over 64, it falls
/// on any of them alike, and each of the others exceeds it by an exponential of its own.
class BlockNoise {
 public:
  static constexpr uint64_t tokens = 64;

  BlockNoise(uint64_t key, uint64_t block)
      : key_(key), bits_(random_bits(key, (uint64_t{2} << 32) + block)) {}

  double most() const { return most_gumbel_noise(bits_) + 6 * std::numbers::ln2; }
  double of(uint64_t token) const {
    const bool is_least = token % tokens == bits_ % tokens;
    const double excess = is_least ? 0 : exponential_noise(random_bits(key_, token));
    return -std::log(exponential_noise(bits_) / tokens + excess);
  }

 private:
  uint64_t key_;
  uint64_t bits_;
};

}  // namespace myna
