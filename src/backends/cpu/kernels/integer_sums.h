// The arithmetic of quantized products. The codes of a group are summed exactly in integers, then
// scaled and added in the order of the columns.
#pragma once

#include "backends/cpu/kernels/byte_matrices.h"
#include "backends/cpu/kernels/byte_sum.h"
#include "backends/cpu/kernels/matrix_loops.h"

namespace myna::cpu::MYNA_ISA {

/// Scales the exact sum of one group, which is `part` of its run, and adds it.
template <class How>
MYNA_INLINE void add_group(Ints exact, Floats scale, const Floats* offset,
                           const QuantizedRun& activations, int part, Floats& sum) {
  sum = fma(to_floats(exact), scale * activations.scale, sum);
  if constexpr (How::offsets && How::group == run_columns) {
    sum = fma(*offset, splat(activations.sum), sum);
  } else if constexpr (How::offsets) {
    const float half_sum =
        static_cast<float>(activations.corrections[part]) * (activations.scale / -128);
    sum = fma(*offset, splat(half_sum), sum);
  }
}

/// Adds `runs` runs of columns to a tile of sums. `codes(run, vector, step)` gives the weights, and
/// `scales` and `offsets` are [group][Vectors].
template <class How, int Vectors, int Inputs, class Codes>
MYNA_INLINE void add_runs(const MatrixLayout& layout, Codes&& codes, const Floats* scales,
                          const Floats* offsets, const void* const* inputs, int first_run, int runs,
                          float* sums, int stride) {
  constexpr int parts = run_columns / How::group;
  constexpr int steps = How::group / 4;
  const Ints correction_shift =
      splat_int(How::corrected ? 7 - __builtin_ctz(layout.zero_point) : 0);
  const QuantizedRun* x[Inputs];
  for (int i = 0; i < Inputs; ++i) x[i] = static_cast<const QuantizedRun*>(inputs[i]) + first_run;
  SumTile<Vectors, Inputs> tile(sums, stride);

#pragma GCC unroll 1
  for (int run = 0; run < runs; ++run) {
    MYNA_UNROLL
    for (int part = 0; part < parts; ++part, scales += Vectors, offsets += Vectors) {
      ByteSum<How::bits> exact[Inputs][Vectors];
      MYNA_UNROLL
      for (int i = 0; i < Inputs * Vectors; ++i) {
        Ints start{};
        if constexpr (How::corrected)
          start = splat_int(x[i / Vectors][run].corrections[parts == 1 ? 2 : part]);
        if constexpr (How::corrected && How::bits < 8) start >>= correction_shift;
        exact[i / Vectors][i % Vectors].total = start;
      }
      constexpr bool in_pairs = multiplies_byte_matrices && Inputs % 2 == 0;
      if constexpr (in_pairs) {
        add_byte_matrices<steps>(
            exact, [&](int v, int step) MYNA_INLINED { return codes(run, v, part * steps + step); },
            [&](int i) MYNA_INLINED { return x[i][run].codes + part * How::group; });
      }
      MYNA_UNROLL
      for (int step = 0; !in_pairs && step < steps; ++step) {
        Words weights[Vectors];
        MYNA_UNROLL
        for (int v = 0; v < Vectors; ++v) weights[v] = codes(run, v, part * steps + step);
        MYNA_UNROLL
        for (int i = 0; i < Inputs; ++i) {
          const Ints four = splat_int(load<int32_t>(x[i][run].codes + (part * steps + step) * 4));
          MYNA_UNROLL
          for (int v = 0; v < Vectors; ++v) exact[i][v].add(weights[v], four, step, steps);
        }
      }
      MYNA_UNROLL
      for (int i = 0; i < Inputs; ++i) {
        MYNA_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          add_group<How>(exact[i][v].total, scales[v], offsets + v, x[i][run], part,
                         tile.sums[i][v]);
        }
      }
    }
  }
  tile.write(sums, stride);
}

}  // namespace myna::cpu::MYNA_ISA
