#include "engine/sampling/logits.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "engine/sampling/noise.h"

namespace myna {
namespace {

// The width that every x86-64 and Arm processor has.
constexpr size_t lanes = 4;
using FloatLanes = float __attribute__((vector_size(4 * lanes)));
using IntegerLanes = int32_t __attribute__((vector_size(4 * lanes)));
constexpr size_t logit_block = BlockNoise::tokens;

FloatLanes load_lanes(const float* values) {
  FloatLanes vector;
  std::memcpy(&vector, values, sizeof vector);
  return vector;
}

/// True also where one of the block's values is NaN.
bool any_above(const float* block, float threshold) {
  IntegerLanes all_below = ~IntegerLanes{};
#pragma GCC unroll 16
  for (size_t i = 0; i < logit_block; i += lanes) all_below &= load_lanes(block + i) <= threshold;
  return (all_below[0] & all_below[1] & all_below[2] & all_below[3]) == 0;
}

/// The sum of exp(logit - highest) over whole blocks. Each term is within about 2e-7 of its value:
/// 2^n comes from the exponent's bits, and the rest from its series.
template <class Floats, class Integers>
[[gnu::always_inline]] inline double sum_block_powers(std::span<const float> logits,
                                                      float highest) {
  constexpr size_t width = sizeof(Floats) / sizeof(float);
  constexpr float lowest = -80, rounder = 0x1.8p23f;
  double sum = 0;
  for (size_t first = 0; first < logits.size(); first += logit_block) {
    Floats part = {};
    for (size_t i = first; i < first + logit_block; i += width) {
      Floats x;
      std::memcpy(&x, &logits[i], sizeof x);
      x -= highest;
      x = x > lowest ? x : Floats{} + lowest;
      const Floats rounded = x * 1.44269504f + rounder;
      const Floats n = rounded - rounder;
      const Floats r = x - n * 0.693359375f + n * 2.12194440e-4f;
      // In pairs of terms, which do not wait for each other.
      const Floats square = r * r;
      const Floats high = (1 / 24.f + r * (1 / 120.f)) + square * (1 / 720.f);
      const Floats series = (1 + r) + square * ((1 / 2.f + r * (1 / 6.f)) + square * high);
      const Integers power =
          reinterpret_cast<Integers>(rounded) + (127 - std::bit_cast<int32_t>(rounder));
      part += series * reinterpret_cast<Floats>(power << 23);
    }
    float block_sum = 0;
    for (size_t lane = 0; lane < width; ++lane) block_sum += part[lane];
    sum += block_sum;
  }
  return sum;
}

#ifdef __x86_64__
[[gnu::target("avx2")]] double sum_powers_with_avx2(std::span<const float> logits, float highest) {
  using Floats = float __attribute__((vector_size(32)));
  using Integers = int32_t __attribute__((vector_size(32)));
  return sum_block_powers<Floats, Integers>(logits, highest);
}
#endif

double sum_powers(std::span<const float> logits, float highest) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return sum_powers_with_avx2(logits, highest);
#endif
  return sum_block_powers<FloatLanes, IntegerLanes>(logits, highest);
}

void keep_best(std::vector<Candidate>& top, size_t count) {
  std::nth_element(top.begin(), top.begin() + count - 1, top.end(), ranks_before);
  top.resize(count);
}

}  // namespace

void check_logit(float logit) {
  if (!(logit < INFINITY)) fail(ErrorKind::Internal, "the model gave logits that are not finite");
}

void select_top_logits(std::span<const float> logits, int count, std::vector<Candidate>& top) {
  const auto wanted = static_cast<size_t>(count);
  top.clear();
  // Only a logit above the worst of those kept so far can enter, and soon few blocks have one.
  float threshold = -INFINITY;
  for (size_t first = 0; first < logits.size(); first += logit_block) {
    const size_t end = std::min(first + logit_block, logits.size());
    if (end - first == logit_block && !any_above(&logits[first], threshold)) continue;
    for (size_t token = first; token < end; ++token) {
      if (logits[token] <= threshold) continue;
      check_logit(logits[token]);
      top.push_back({static_cast<Token>(token), logits[token]});
    }
    if (top.size() >= 2 * wanted) {
      keep_best(top, wanted);
      threshold = top.back().logit;
    }
  }
  if (top.size() > wanted) keep_best(top, wanted);
  std::sort(top.begin(), top.end(), ranks_before);
}

double log_sum_exp(std::span<const float> logits) {
  std::vector<Candidate> best;
  select_top_logits(logits, 1, best);
  check_logit(best.empty() ? NAN : best[0].logit);
  return log_sum_exp(logits, best[0].logit);
}

double log_sum_exp(std::span<const float> logits, float highest) {
  size_t done = logits.size() / logit_block * logit_block;
  double sum = sum_powers(logits.first(done), highest);
  for (; done < logits.size(); ++done) sum += std::exp(logits[done] - highest);
  return highest + std::log(sum);
}

void select_logits_above(std::span<const float> logits, float threshold,
                         std::vector<Candidate>& found) {
  found.clear();
  for (size_t first = 0; first < logits.size(); first += logit_block) {
    const size_t end = std::min(first + logit_block, logits.size());
    if (end - first == logit_block && !any_above(&logits[first], threshold)) continue;
    for (size_t token = first; token < end; ++token) {
      if (logits[token] > threshold) found.push_back({static_cast<Token>(token), logits[token]});
    }
  }
}

Token draw_from_row(std::span<const float> logits, Candidate best, float temperature,
                    uint64_t key) {
  const auto score_of = [&](size_t token, const BlockNoise& noise) {
    return (double{logits[token]} - best.logit) / temperature + noise.of(token);
  };
  Token chosen = best.token;
  double best_score = score_of(chosen, BlockNoise(key, chosen / logit_block));
  for (size_t first = 0; first < logits.size(); first += logit_block) {
    const size_t end = std::min(first + logit_block, logits.size());
    const BlockNoise noise(key, first / logit_block);
    // Well below the least logit that could still win, so that rounding cannot matter.
    const double hopeless = best.logit + temperature * (best_score - noise.most());
    const auto threshold = static_cast<float>(hopeless - std::abs(hopeless) * 1e-6);
    if (end - first == logit_block && !any_above(&logits[first], threshold)) continue;
    for (size_t token = first; token < end; ++token) {
      if (logits[token] < threshold) continue;
      const double score = score_of(token, noise);
      if (score <= best_score) continue;
      best_score = score;
      chosen = static_cast<Token>(token);
    }
  }
  return chosen;
}

ScoredToken score_token(std::span<const float> logits, Token token, int top_count) {
  const double total = log_sum_exp(logits);
  ScoredToken scored{token, static_cast<float>(logits[token] - total)};
  std::vector<Candidate> top;
  if (top_count > 0) select_top_logits(logits, top_count, top);
  for (const Candidate& candidate : top) {
    scored.top.push_back({candidate.token, static_cast<float>(candidate.logit - total)});
  }
  return scored;
}

}  // namespace myna
