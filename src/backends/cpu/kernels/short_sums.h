// The arithmetic of quantized products on AVX2, which multiplies bytes into 16-bit sums of two.
// Widening those costs as much as making them, so they are added in 16 bits for as long as they
// fit, and the instruction that widens them also applies a scale. All integer sums are exact.
#pragma once

#include "backends/cpu/kernels/block_scales.h"
#include "backends/cpu/kernels/matrix_loops.h"

namespace myna::cpu::MYNA_ISA {

// These are written out and volatile, so that they stay in order and accumulate in place. With
// intrinsics, GCC 12 regroups the sums, runs out of registers and copies the accumulators.

MYNA_INLINE Ints multiply_pairs(Words codes, Ints activations) {
  Ints shorts;
  asm volatile("vpmaddubsw %2, %1, %0" : "=x"(shorts) : "x"(codes), "x"(activations));
  return shorts;
}

MYNA_INLINE Ints widen(Ints shorts, Ints multipliers) {
  asm volatile("vpmaddwd %1, %0, %0" : "+x"(shorts) : "xm"(multipliers));
  return shorts;
}

MYNA_INLINE Ints add_shorts(Ints sum, Ints shorts) {
  asm volatile("vpaddw %1, %0, %0" : "+x"(sum) : "x"(shorts));
  return sum;
}

MYNA_INLINE Ints add_ints(Ints sum, Ints ints) {
  asm volatile("vpaddd %1, %0, %0" : "+x"(sum) : "xm"(ints));
  return sum;
}

MYNA_INLINE Ints splat_word(const void* word) { return splat_int(load<int32_t>(word)); }

template <int Vectors, int Inputs, class Work>
MYNA_INLINE void for_tile(Work&& work) {
  MYNA_UNROLL
  for (int i = 0; i < Inputs * Vectors; ++i) work(i / Vectors, i % Vectors);
}

/// The sums of a tile of weights and inputs over one run at a time.
template <class How, int Vectors, int Inputs, class Codes>
struct RunSums {
  static constexpr int parts = run_columns / How::group;
  static constexpr int group_steps = How::group / 4;
  /// Sums may wrap on the way, since their correction brings those of signed levels back in range.
  static constexpr int chain_steps = least(group_steps, 128 >> (How::bits - How::corrected));

  Codes& codes;
  __m128i zero_point_shift;
  Ints exact[Inputs][Vectors];

  /// Sets, or adds to, `exact` the sums of group `part`, times `multipliers(vector)`.
  template <class Multipliers>
  MYNA_INLINE void sum_group(const QuantizedRun* const* x, ptrdiff_t run, int part, bool adds,
                             Multipliers&& multipliers) {
    static_assert(!How::corrected || chain_steps == group_steps);
    Ints shorts[Inputs][Vectors];
    MYNA_UNROLL
    for (int step = 0; step < group_steps; ++step) {
      Words weights[Vectors];
      MYNA_UNROLL
      for (int v = 0; v < Vectors; ++v) weights[v] = codes(run, v, part * group_steps + step);
      MYNA_UNROLL
      for (int i = 0; i < Inputs; ++i) {
        const Ints four = splat_word(x[i][run].codes + (part * group_steps + step) * 4);
        MYNA_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          const Ints pairs = multiply_pairs(weights[v], four);
          shorts[i][v] = step % chain_steps == 0 ? pairs : add_shorts(shorts[i][v], pairs);
        }
      }
      if ((step + 1) % chain_steps != 0) continue;
      for_tile<Vectors, Inputs>([&](int i, int v) MYNA_INLINED {
        if constexpr (How::corrected) {
          const Ints lane_sums = splat_word(x[i][run].corrections + (parts == 1 ? 2 : part));
          shorts[i][v] = add_shorts(shorts[i][v],
                                    (Ints)_mm256_sll_epi16((__m256i)lane_sums, zero_point_shift));
        }
        Ints wide = widen(shorts[i][v], multipliers(v));
        if (adds || step >= chain_steps) wide = add_ints(wide, exact[i][v]);
        exact[i][v] = wide;
      });
    }
  }

  /// Sets `exact` to the sums of group `part`.
  MYNA_INLINE void sum_group(const QuadRun* const* x, ptrdiff_t run, int part) {
    for_tile<Vectors, Inputs>([&](int i, int v) MYNA_INLINED {
      exact[i][v] = splat_word(x[i][run].corrections + (parts == 1 ? 2 : part));
    });
    MYNA_UNROLL
    for (int step = part * group_steps; step < (part + 1) * group_steps; step += 2) {
      Words weights[2][Vectors];
      for_tile<Vectors, 2>([&](int i, int v)
                               MYNA_INLINED { weights[i][v] = codes(run, v, step + i); });
      MYNA_UNROLL
      for (int i = 0; i < Inputs; ++i) {
        Ints shorts[Vectors];
        for_tile<Vectors, 2>([&](int second, int v) MYNA_INLINED {
          const Ints pairs =
              multiply_pairs(weights[second][v], splat_word(x[i][run].codes + (step + second) * 4));
          shorts[v] = second ? add_shorts(shorts[v], pairs) : pairs;
        });
        const Ints multipliers = splat_word(x[i][run].multipliers[step / 2]);
        MYNA_UNROLL
        for (int v = 0; v < Vectors; ++v)
          exact[i][v] = add_ints(exact[i][v], widen(shorts[v], multipliers));
      }
    }
  }
};

/// The sum of the values of group `part` of a run.
template <class How>
MYNA_INLINE float group_sum(const QuantizedRun& run, int part) {
  if constexpr (How::group == run_columns) return run.sum;
  const int32_t lane_sums = run.corrections[part];
  return static_cast<float>(-static_cast<int16_t>(lane_sums) - (lane_sums >> 16)) * run.scale;
}

/// Adds a block whose groups' integer scales are applied in widening, and whose own scale is
/// applied once, at its end.
template <class How, int Vectors, int Inputs, class Sums>
MYNA_INLINE void add_nested_block(Sums& run_sums, const Floats* scales, const Floats* offsets,
                                  const QuantizedRun* const* x, ptrdiff_t first_run, float* sums,
                                  int stride) {
  constexpr int parts = run_columns / How::group;
  const Floats* group_scales = scales + block_scale_count<How> * Vectors;
  Floats scaled[Inputs][Vectors];
  for_tile<Vectors, Inputs>([&](int i, int v) { scaled[i][v] = Floats{}; });
#pragma GCC unroll 1
  for (ptrdiff_t run = first_run; run < first_run + block_runs; ++run) {
    MYNA_UNROLL
    for (int part = 0; part < parts; ++part, group_scales += Vectors)
      run_sums.sum_group(x, run, part, part > 0, [&](int v) { return (Ints)group_scales[v]; });
    for_tile<Vectors, Inputs>([&](int i, int v) MYNA_INLINED {
      Floats sum = fma(to_floats(run_sums.exact[i][v]), splat(x[i][run].scale), scaled[i][v]);
      MYNA_UNROLL
      for (int part = 0; How::offsets && part < parts; ++part)
        sum = fma(offsets[part * Vectors + v], splat(group_sum<How>(x[i][run], part)), sum);
      scaled[i][v] = sum;
    });
    offsets += parts * Vectors;
  }
  for_tile<Vectors, Inputs>([&](int i, int v) MYNA_INLINED {
    float* at = sums + i * stride + v * lanes;
    store(at, fma(scaled[i][v], scales[v], load(at)));
  });
}

/// Adds a run whose groups have float scales.
template <class How, int Vectors, int Inputs, class Sums, class Run>
MYNA_INLINE void add_run(Sums& run_sums, const Floats* scales, const Floats* offsets,
                         const Run* const* x, ptrdiff_t run, SumTile<Vectors, Inputs>& tile) {
  MYNA_UNROLL
  for (int part = 0; part < run_columns / How::group; ++part) {
    if constexpr (How::bits == 8) {
      run_sums.sum_group(x, run, part);
    } else {
      run_sums.sum_group(x, run, part, false, [](int) { return splat_int(0x00010001); });
    }
    for_tile<Vectors, Inputs>([&](int i, int v) MYNA_INLINED {
      Floats sum = fma(to_floats(run_sums.exact[i][v]),
                       scales[part * Vectors + v] * x[i][run].scale, tile.sums[i][v]);
      if constexpr (How::offsets)
        sum = fma(offsets[part * Vectors + v], splat(group_sum<How>(x[i][run], part)), sum);
      tile.sums[i][v] = sum;
    });
  }
}

template <int Bits>
struct RunFor {
  using Type = QuantizedRun;
};
template <>
struct RunFor<8> {
  using Type = QuadRun;
};

/// As that of integer_sums.h.
template <class How, int Vectors, int Inputs, class Codes>
MYNA_INLINE void add_runs(const MatrixLayout& layout, Codes&& codes, const Floats* scales,
                          const Floats* offsets, const void* const* inputs, int first_run, int runs,
                          float* sums, int stride) {
  using Run = typename RunFor<How::bits>::Type;
  constexpr int run_scales = run_columns / How::group * Vectors;
  const Run* x[Inputs];
  for (int i = 0; i < Inputs; ++i) x[i] = static_cast<const Run*>(inputs[i]) + first_run;
  RunSums<How, Vectors, Inputs, Codes> run_sums{
      codes, _mm_cvtsi32_si128(How::corrected ? __builtin_ctz(layout.zero_point) : 0)};
  if constexpr (How::nested) {
    for (ptrdiff_t run = 0; run < runs; run += block_runs) {
      // Hiding the count keeps the compiler from making a copy of the loop for each block.
      if (!__builtin_constant_p(runs)) asm("" : "+r"(runs));
      add_nested_block<How, Vectors, Inputs>(run_sums, scales, offsets + run * run_scales, x, run,
                                             sums, stride);
      scales += block_runs * run_scales + block_scale_count<How> * Vectors;
    }
  } else {
    SumTile<Vectors, Inputs> tile(sums, stride);
#pragma GCC unroll 1
    for (ptrdiff_t run = 0; run < runs; ++run)
      add_run<How>(run_sums, scales + run * run_scales, offsets + run * run_scales, x, run, tile);
    tile.write(sums, stride);
  }
}

}  // namespace myna::cpu::MYNA_ISA
