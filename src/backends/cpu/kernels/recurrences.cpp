// The delta rule and the selective scan, token by token. Columns of the state are independent, so
// a few vectors of them go through all the tokens while they stay in the nearest cache.
#include "backends/cpu/kernels/math.h"
#include "backends/cpu/kernels/routines.h"

namespace myna::cpu::MYNA_ISA {
namespace {

constexpr int line_floats = 16;
constexpr int tokens_worth_copying = 8;
constexpr int deepest_copy = 256;
constexpr int tokens_ahead = 3;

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

template <int Vectors, class Work>
MYNA_INLINE void for_columns(const Band& band, Work&& work) {
  int first = 0;
  for (; first + Vectors * lanes <= band.columns; first += Vectors * lanes)
    work(Columns<Vectors>{first, lanes});
  for (; first < band.columns; first += lanes) work(Columns<1>{first, band.columns - first});
}

MYNA_INLINE const float* at_token(const TokenRows& rows, int token) {
  return rows.data + token * rows.stride;
}

/// Other threads wrote these rows, and they lie too far apart for the processor to foresee.
template <int Vectors>
MYNA_INLINE void fetch_token(const DeltaTask& task, int token, Columns<Vectors> columns) {
  for (int i = 0; i < task.band.depth; i += line_floats) {
    __builtin_prefetch(at_token(task.query, token) + i);
    __builtin_prefetch(at_token(task.key, token) + i);
  }
  for (int i = columns.first; i < columns.first + Vectors * lanes; i += line_floats) {
    __builtin_prefetch(at_token(task.value, token) + i);
    __builtin_prefetch(task.band.out + token * task.band.out_stride + i, 1);
  }
  __builtin_prefetch(at_token(task.decay, token));
  __builtin_prefetch(at_token(task.beta, token));
}

/// One pass over the state updates it for this token and recalls what it holds for the next key.
/// `state` is that of these columns alone, with `stride` floats from row to row.
template <int Vectors>
__attribute__((noinline)) void run_delta_rule(const DeltaTask task, const Columns<Vectors> columns,
                                              float* state, ptrdiff_t stride) {
  const Band& band = task.band;
  const Columns<Vectors> own{0, columns.count};
  // A lone token is limited by memory, so it fetches as much of the next band as it uses of this.
  const float* upcoming = band.state + (band.columns + columns.first) * band.depth;
  const auto fetch = [&](int pass, int n) {
    MYNA_UNROLL
    for (int i = 0; i < Vectors * lanes / 2; i += line_floats)
      __builtin_prefetch(upcoming + (pass * band.depth + n) * (Vectors * lanes / 2) + i, 1, 2);
  };
  Floats recalled[Vectors] = {};
  for (int n = 0; n < band.depth; ++n) {
    fetch(0, n);
    MYNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      recalled[v] = fma(own.read(state + n * stride, v), splat(task.key.data[n]), recalled[v]);
    }
  }
  for (int token = 0; token < band.tokens; ++token) {
    const float* query = at_token(task.query, token);
    const float* key = at_token(task.key, token);
    const float* next_key = at_token(task.key, least(token + 1, band.tokens - 1));
    if (token + tokens_ahead < band.tokens) fetch_token(task, token + tokens_ahead, columns);
    const Floats kept = exp(splat(*at_token(task.decay, token)));
    Floats change[Vectors];
    Floats y[Vectors];
    MYNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      change[v] = (columns.read(at_token(task.value, token), v) - kept * recalled[v]) *
                  *at_token(task.beta, token);
      y[v] = recalled[v] = Floats{};
    }
    const auto update = [&](auto fetching) __attribute__((always_inline)) {
      for (int n = 0; n < band.depth; ++n) {
        if constexpr (fetching.value) fetch(1, n);
        float* row = state + n * stride;
        const Floats k = splat(key[n]), q = splat(query[n]), next_k = splat(next_key[n]);
        MYNA_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          const Floats held = fma(k, change[v], own.read(row, v) * kept);
          own.write(row, v, held);
          y[v] = fma(held, q, y[v]);
          recalled[v] = fma(held, next_k, recalled[v]);
        }
      }
    };
    if (token == 0) {
      update(Count<1>{});
    } else {
      update(Count<0>{});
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
  for_columns<4>(task.band, [&](auto columns) {
    const Band& band = task.band;
    constexpr int width = columns.vectors * lanes;
    float* const stored = band.state + columns.first;
    const int count = least(width, band.columns - columns.first);
    if (band.tokens < tokens_worth_copying || band.depth > deepest_copy || count == band.columns)
      return run_delta_rule(task, columns, stored, band.columns);
    // Where they lie, these columns fall into only some sets of the nearest cache.
    alignas(64) float copy[deepest_copy * width];
    for (int n = 0; n < band.depth; ++n)
      __builtin_memcpy(copy + n * width, stored + n * band.columns, count * sizeof(float));
    run_delta_rule(task, columns, copy, width);
    for (int n = 0; n < band.depth; ++n)
      __builtin_memcpy(stored + n * band.columns, copy + n * width, count * sizeof(float));
  });
}

void selective_scan(const ScanTask& task) {
  for_columns<registers == 32 ? 4 : 2>(task.band, [&](auto columns) {
    if (task.one_rate) return run_scan<true>(task, columns);
    run_scan<false>(task, columns);
  });
}

}  // namespace myna::cpu::MYNA_ISA
