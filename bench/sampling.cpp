// Times the samplers on 250,000 logits: cmake --build build --target bench_sampling
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <random>

#include "engine/sampling/sampler.h"

namespace {

/// Probabilities that fall with the rank to the power 1.5, on shuffled tokens.
std::vector<float> zipf_logits(int count) {
  std::vector<float> logits(count);
  for (int rank = 0; rank < count; ++rank) logits[rank] = 20 - 1.5f * std::log(rank + 1.f);
  std::shuffle(logits.begin(), logits.end(), std::mt19937(1));
  return logits;
}

void time_sampler(const char* name, const myna::SamplingOptions& options) {
  constexpr int tokens = 500;
  const std::vector<float> logits = zipf_logits(250'000);
  myna::Sampler sampler(options, {}, nullptr);
  myna::SamplerScratch scratch;
  const std::clock_t start = std::clock();
  for (int i = 0; i < tokens; ++i) sampler.choose({logits}, {}, scratch);
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  fmt::print("{:<24}{:6.0f} microseconds a token\n", name, 1e6 * seconds / tokens);
}

}  // namespace

int main() {
  time_sampler("greedy", {.temperature = 0});
  time_sampler("defaults", {});
  time_sampler("defaults and penalties", {.repeat_penalty = 1.1f, .presence_penalty = 1.5f});
  time_sampler("temperature alone", {.top_k = 0, .top_p = 1, .min_p = 0});
  time_sampler("min-p first", {.top_k = 0, .top_p = 1});
  time_sampler("top-p first", {.top_k = 0, .min_p = 0});
}
