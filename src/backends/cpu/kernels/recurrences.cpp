// The delta rule and the selective scan, token by token. Columns of the state are independent, so
// a few vectors of them go through all the tokens while they stay in the nearest cache.
#include "backends/cpu/kernels/math.h"
#include "backends/cpu/kernels/routines.h"

namespace myna::cpu::MYNA_ISA {
namespace {

/// Some columns of a band: `Vectors` whole vectors, or one that may be partly filled.
template <int Vectors>
struct Columns {
  static constexpr int vectors = Vectors;
  int first;
  int count;

  MYNA_INLINE Floats read(const float* row, int v) const {
    return load_first(row + first + v * lanes, Vectors == 1 ? count : lanes);
  }
  MYNA_INLINE void write(float* row, int v, Floats x) const {
    store_first(row + first + v * lanes, Vectors == 1 ? count : lanes, x);
  }
};

template <class Work>
MYNA_INLINE void for_columns(const Band& band, Work&& work) {
  constexpr int vectors = registers == 32 ? 4 : 2;
  int first = 0;
  for (; first + vectors * lanes <= band.columns; first += vectors * lanes)
    work(Columns<vectors>{first, lanes});
  for (; first < band.columns; first += lanes) work(Columns<1>{first, band.columns - first});
}

MYNA_INLINE const float* at_token(const TokenRows& rows, int token) {
  return rows.data + token * rows.stride;
}

/// One pass over the state updates it for this token and recalls what it holds for the next key.
template <int Vectors>
void run_delta_rule(const DeltaTask task, const Columns<Vectors> columns) {
  const Band& band = task.band;
  Floats recalled[Vectors] = {};
  for (int n = 0; n < band.depth; ++n) {
    MYNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      recalled[v] =
          fma(columns.read(band.state + n * band.columns, v), splat(task.key.data[n]), recalled[v]);
    }
  }
  for (int token = 0; token < band.tokens; ++token) {
    const float* query = at_token(task.query, token);
    const float* key = at_token(task.key, token);
    const float* next_key = at_token(task.key, least(token + 1, band.tokens - 1));
    const Floats kept = exp(splat(*at_token(task.decay, token)));
    Floats change[Vectors];
    Floats y[Vectors];
    MYNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      change[v] = (columns.read(at_token(task.value, token), v) - kept * recalled[v]) *
                  *at_token(task.beta, token);
      y[v] = recalled[v] = Floats{};
    }
    for (int n = 0; n < band.depth; ++n) {
      float* row = band.state + n * band.columns;
      const Floats k = splat(key[n]), q = splat(query[n]), next_k = splat(next_key[n]);
      MYNA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Floats state = fma(k, change[v], columns.read(row, v) * kept);
        columns.write(row, v, state);
        y[v] = fma(state, q, y[v]);
        recalled[v] = fma(state, next_k, recalled[v]);
      }
    }
    MYNA_UNROLL
    for (int v = 0; v < Vectors; ++v) columns.write(band.out + token * band.out_stride, v, y[v]);
  }
}

template <bool OneRate, int Vectors>
void run_scan(const ScanTask task, const Columns<Vectors> columns) {
  const Band& band = task.band;
  for (int token = 0; token < band.tokens; ++token) {
    float steps[band_columns];
    for (int i = columns.first; i < least(columns.first + Vectors * lanes, band.columns); ++i) {
      steps[i] = at_token(task.step, token)[task.heads[i]];
    }
    Floats step[Vectors], input[Vectors], kept[Vectors], y[Vectors];
    MYNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      step[v] = columns.read(steps, v);
      input[v] = step[v] * columns.read(at_token(task.x, token), v);
      kept[v] = exp(step[v] * columns.read(task.rates, v));
      y[v] = Floats{};
    }
    for (int n = 0; n < band.depth; ++n) {
      float* row = band.state + n * band.columns;
      const Floats b = splat(at_token(task.b, token)[n]), c = splat(at_token(task.c, token)[n]);
      MYNA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        if constexpr (!OneRate)
          kept[v] = exp(step[v] * columns.read(task.rates + n * band_columns, v));
        const Floats state = fma(input[v], b, columns.read(row, v) * kept[v]);
        columns.write(row, v, state);
        y[v] = fma(state, c, y[v]);
      }
    }
    MYNA_UNROLL
    for (int v = 0; v < Vectors; ++v) columns.write(band.out + token * band.out_stride, v, y[v]);
  }
}

}  // namespace

void delta_rule(const DeltaTask& task) {
  for_columns(task.band, [&](auto columns) { run_delta_rule(task, columns); });
}

void selective_scan(const ScanTask& task) {
  for_columns(task.band, [&](auto columns) {
    if (task.one_rate) return run_scan<true>(task, columns);
    run_scan<false>(task, columns);
  });
}

}  // namespace myna::cpu::MYNA_ISA
