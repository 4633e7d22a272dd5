// Rounds activations to the 8-bit forms that quantized weights are multiplied by.
#include "backends/cpu/kernels/routines.h"
#include "backends/cpu/kernels/summing.h"

namespace myna::cpu::MYNA_ISA {
namespace {

constexpr int run_vectors = run_columns / lanes;

MYNA_INLINE Words nearest_product(Floats x, Floats factor) {
  // Adding this leaves the nearest integer in the low bits of a float.
  const Floats rounder = splat(0x1.8p23F);
  return (Words)fma(x, factor, rounder) - (Words)rounder;
}

/// Compared as integers, a NaN is the largest magnitude, so it reaches the result.
MYNA_INLINE float largest_magnitude(const Floats (&values)[run_vectors]) {
  Ints magnitudes{};
  MYNA_UNROLL
  for (const Floats value : values) magnitudes = most(magnitudes, (Ints)value & 0x7fffffff);
  return __builtin_bit_cast(float, most_of_lanes(magnitudes));
}

MYNA_INLINE void store_codes(const Words (&codes)[run_vectors], int8_t* out) {
#if MYNA_SUMS_IN_SHORTS
  const __m256i bytes =
      _mm256_packs_epi16(_mm256_packs_epi32((__m256i)codes[0], (__m256i)codes[1]),
                         _mm256_packs_epi32((__m256i)codes[2], (__m256i)codes[3]));
  store(out, __builtin_shufflevector((Words)bytes, (Words)bytes, 0, 4, 1, 5, 2, 6, 3, 7));
#else
  using Codes = int8_t __attribute__((vector_size(lanes)));
  MYNA_UNROLL
  for (int v = 0; v < run_vectors; ++v)
    store(out + v * lanes, __builtin_convertvector(codes[v], Codes));
#endif
}

/// The sums of a run's halves fit 16 bits, so they share a word and one reduction.
struct HalfSums {
  int first;
  int second;

  MYNA_INLINE explicit HalfSums(uint32_t both)
      : first(static_cast<int16_t>(both)), second(static_cast<int16_t>((both - first) >> 16)) {}
};

#if MYNA_SUMS_IN_SHORTS
/// Of eight columns, 0, 1, 4 and 5 meet in the low 16-bit lane, and the others in the high one.
template <class Vector>
MYNA_INLINE Vector sum_by_short_lane(Vector x) {
  x += exchange<1>(x, MakeLanes<lanes>{});
  return x + exchange<4>(x, MakeLanes<lanes>{});
}

/// Gives the sum of all codes.
MYNA_INLINE int set_corrections(Words half_sums, QuantizedRun& run) {
  const Words sums = sum_by_short_lane(half_sums);
  const HalfSums low(sums[0]), high(sums[2]);
  const auto negated = [](int a, int b) { return (-a & 0xffff) - b * 0x10000; };
  run.corrections[0] = negated(low.first, high.first);
  run.corrections[1] = negated(low.second, high.second);
  run.corrections[2] = negated(low.first + low.second, high.first + high.second);
  return low.first + low.second + high.first + high.second;
}

MYNA_INLINE void quantize_run(const float* x, QuadRun& run) {
  // Rounding may add a half to each of four codes.
  constexpr float code_sum_limit = 126;
  // With this, the sum of a run still fits 32 bits.
  constexpr float multiplier_limit = 4096;
  Floats bounds[run_vectors];
  MYNA_UNROLL
  for (int v = 0; v < run_vectors; ++v) {
    const Floats values = load(x + v * lanes);
    const auto magnitude = [](Floats y) { return (Floats)((Words)y & 0x7fffffff); };
    // Twice the larger of the positive and the negative sum.
    bounds[v] = sum_by_short_lane(magnitude(values)) + magnitude(sum_by_short_lane(values));
  }
  const float largest = largest_magnitude(bounds);
  const float inverse = largest > 0x1p-100F ? multiplier_limit / largest : 0;
  Words codes[run_vectors], multipliers[run_vectors], half_sums[2] = {};
  MYNA_UNROLL
  for (int v = 0; v < run_vectors; ++v) {
    multipliers[v] = nearest_product(bounds[v], splat(inverse)) + 1;
    codes[v] = nearest_product(load(x + v * lanes),
                               2 * code_sum_limit * inverse / to_floats((Ints)multipliers[v]));
    half_sums[v / 2] += codes[v] * multipliers[v];
    store(run.multipliers[v],
          (multipliers[v] | exchange<2>(multipliers[v], MakeLanes<lanes>{}) << 16)[0]);
  }
  store_codes(codes, run.codes);
  run.scale = largest * (1 / (2 * code_sum_limit * multiplier_limit));
  const uint32_t first = sum_of_lanes(half_sums[0]), second = sum_of_lanes(half_sums[1]);
  run.corrections[0] = static_cast<int32_t>(0 - 128 * first);
  run.corrections[1] = static_cast<int32_t>(0 - 128 * second);
  run.corrections[2] = static_cast<int32_t>(0 - 128 * (first + second));
}
#else
/// Gives the sum of all codes.
MYNA_INLINE int set_corrections(Words half_sums, QuantizedRun& run) {
  const HalfSums sums(sum_of_lanes(half_sums));
  run.corrections[0] = -128 * sums.first;
  run.corrections[1] = -128 * sums.second;
  run.corrections[2] = -128 * (sums.first + sums.second);
  return sums.first + sums.second;
}
#endif

MYNA_INLINE void quantize_run(const float* x, QuantizedRun& run) {
  Floats values[run_vectors];
  MYNA_UNROLL
  for (int v = 0; v < run_vectors; ++v) values[v] = load(x + v * lanes);
  const float largest = largest_magnitude(values);
  const Floats inverse = splat(largest > 0x1p-120F ? 127 / largest : 0);
  Words codes[run_vectors], half_sums{};
  MYNA_UNROLL
  for (int v = 0; v < run_vectors; ++v) {
    codes[v] = nearest_product(values[v], inverse);
    half_sums += codes[v] << 2 * v / run_vectors * 16;
  }
  store_codes(codes, run.codes);
  run.scale = largest * (1.0F / 127);
  run.sum = run.scale * static_cast<float>(set_corrections(half_sums, run));
}

template <class Run>
void quantize_row(const float* x, int64_t count, void* runs) {
  for (int64_t i = 0; i < count / run_columns; ++i)
    quantize_run(x + i * run_columns, static_cast<Run*>(runs)[i]);
}

}  // namespace

void quantize(const float* x, int64_t count, [[maybe_unused]] InputForm form, void* runs) {
#if MYNA_SUMS_IN_SHORTS
  if (form == InputForm::Quads) return quantize_row<QuadRun>(x, count, runs);
#endif
  quantize_row<QuantizedRun>(x, count, runs);
}

}  // namespace myna::cpu::MYNA_ISA
