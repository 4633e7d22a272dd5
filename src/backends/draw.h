// How a device may choose the next token itself, with the result that the engine's sampler gives.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace myna {

/// Lists of these are in the order of their tokens, and name each once.
struct Adjustment {
  int32_t token;
  float shift;
  float divisor = 1;  ///< A negative logit is multiplied instead, so that both kinds fall.

  constexpr float apply(float logit) const {
    return (logit > 0 ? logit / divisor : logit * divisor) + shift;
  }
  bool can_raise() const { return shift > 0 || divisor < 1; }
};

/// A row's candidates go through these stages in order. The token is then the one with the highest
/// logit plus Gumbel noise, which is made from `random_bits(key, token)`.
struct Draw {
  std::span<const std::vector<Adjustment>> adjustments;  ///< No more in all than the candidates.
  int top_k = 0;                                         ///< 0 for a row that the host draws from.
  float top_p = 1;
  float min_p = 0;
  float temperature = 1;
  uint64_t key = 0;
  /// The next step is expected to be this sequence alone, with this token. A device may start that
  /// step early, provided that nothing shows if another comes in its place.
  bool goes_on = false;
};

}  // namespace myna
