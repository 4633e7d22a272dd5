// Products with F32, F16 and BF16 weights, all computed in F32. A step of a strip holds one F32
// column, or two 16-bit ones: for F16 one after the other, as the conversion instruction takes
// them, and for BF16 with those of a row side by side, so that a shift or a mask converts them.
#include "backends/cpu/kernels/matrix_loops.h"
#include "backends/cpu/kernels/routines.h"

namespace myna::cpu::MYNA_ISA {
namespace {

using Kind = MatrixLayout::Kind;

struct FloatPanel {
  static constexpr int vectors = registers == 32 ? 4 : most(2, strip_vectors);
  static constexpr int strips = vectors / strip_vectors;
  static constexpr int columns = 128;
  static constexpr int at_once = 1;
  static constexpr int tile_inputs = registers * 3 / 4 / vectors;

  Floats weights[columns][vectors];

  template <int Inputs>
  __attribute__((noinline)) void add_tile(const MatrixLayout&, const void* const* inputs, int first,
                                          int count, float* sums, int stride) const {
    const float* x[Inputs];
    for (int i = 0; i < Inputs; ++i) x[i] = static_cast<const float*>(inputs[i]) + first;
    SumTile<vectors, Inputs> tile(sums, stride);
    for (int column = 0; column < count; ++column) {
      Floats held[vectors];
      MYNA_UNROLL
      for (int v = 0; v < vectors; ++v) held[v] = weights[column][v];
      tile.add(held, [&](int input) { return x[input][column]; });
    }
    tile.write(sums, stride);
  }
};

template <Kind Stored>
struct FloatWeights {
  using Panel = FloatPanel;
  static constexpr int step_columns = Stored == Kind::F32 ? 1 : 2;
  static constexpr int stream_columns = 8 * step_columns;
  static constexpr int most_streamed_inputs = 8;

  static size_t bytes_before(const MatrixLayout&, int column) {
    return static_cast<size_t>(column / step_columns) * strip_step_bytes;
  }

  /// Column `which` of a step, for the rows of one vector.
  static MYNA_INLINE Floats decode(const std::byte* step, int vector, int which) {
    const auto words = load<Words>(step + vector * sizeof(Words));
    if constexpr (Stored == Kind::F32) return (Floats)words;
    if constexpr (Stored == Kind::BF16)
      return (Floats)(which == 0 ? words << 16 : words & 0xffff0000);
    return from_f16(load<Halves>(step + (which * strip_vectors + vector) * sizeof(Halves)));
  }

  static MYNA_INLINE void add_piece(const MatrixTask& task, const std::byte* piece, int first,
                                    int count, float* sums, Stream) {
    in_tiles<4>(
        task.input_count, [&](auto size, int input) __attribute__((always_inline)) {
          SumTile<strip_vectors, size.value> tile(sums + input * task.sums_stride,
                                                  task.sums_stride);
          const std::byte* step = piece;
          for (int column = first; column < first + count;
               column += step_columns, step += strip_step_bytes) {
            __builtin_prefetch(step + prefetch_distance);
            MYNA_UNROLL
            for (int which = 0; which < step_columns; ++which) {
              Floats weights[strip_vectors];
              MYNA_UNROLL
              for (int v = 0; v < strip_vectors; ++v) weights[v] = decode(step, v, which);
              tile.add(weights, [&](int i) {
                return static_cast<const float*>(task.inputs[input + i])[column + which];
              });
            }
          }
          tile.write(sums + input * task.sums_stride, task.sums_stride);
        });
  }

  static void unpack(const MatrixLayout&, const std::byte* step, int count, int strip,
                     Panel& panel) {
    for (int column = 0; column < count; column += step_columns, step += strip_step_bytes) {
      MYNA_UNROLL
      for (int i = 0; i < step_columns * strip_vectors; ++i) {
        panel.weights[column + i / strip_vectors][strip * strip_vectors + i % strip_vectors] =
            decode(step, i % strip_vectors, i / strip_vectors);
      }
    }
  }
};

/// Moved one bit down, below its sign, a code is the F16 of 1/256 of its value.
struct E4m3Weights {
  using Panel = FloatPanel;
  static constexpr int stream_columns = run_columns;
  static constexpr int most_streamed_inputs = 8;

  static size_t bytes_before(const MatrixLayout&, int column) {
    return static_cast<size_t>(column / run_columns) * e4m3_run_bytes;
  }

  /// Calls `take(column, weights)` for each of a run's columns.
  template <class Take>
  static MYNA_INLINE void decode(const std::byte* run, Take&& take) {
    using SignedHalves = int16_t __attribute__((vector_size(sizeof(Halves))));
    Floats scales[strip_vectors];
    MYNA_UNROLL
    for (int v = 0; v < strip_vectors; ++v)
      scales[v] = from_bf16(load<Halves>(run + v * sizeof(Halves))) * 256;
#pragma GCC unroll 2
    for (int column = 0; column < run_columns; column += 2) {
      run += strip_rows * 2;
      __builtin_prefetch(run + prefetch_distance);
      MYNA_UNROLL
      for (int which = 0; which < 2; ++which) {
        Floats weights[strip_vectors];
        MYNA_UNROLL
        for (int v = 0; v < strip_vectors; ++v) {
          const Halves code = load<Halves>(run + v * sizeof(Halves)) << (which == 0 ? 8 : 0);
          weights[v] = from_f16((Halves)((SignedHalves)code >> 1) & 0xbf80) * scales[v];
        }
        take(column + which, weights);
      }
    }
  }

  static void add_piece(const MatrixTask& task, const std::byte* run, int first, int /*count*/,
                        float* sums, Stream) {
    in_halving_tiles<4>(task.input_count, [&](auto size, int input) MYNA_INLINED {
      SumTile<strip_vectors, size.value> tile(sums + input * task.sums_stride, task.sums_stride);
      decode(run, [&](int column, const Floats(&weights)[strip_vectors]) MYNA_INLINED {
        tile.add(weights, [&](int i) {
          return static_cast<const float*>(task.inputs[input + i])[first + column];
        });
      });
      tile.write(sums + input * task.sums_stride, task.sums_stride);
    });
  }

  static void unpack(const MatrixLayout&, const std::byte* run, int count, int strip,
                     Panel& panel) {
    for (int first = 0; first < count; first += run_columns, run += e4m3_run_bytes) {
      decode(run, [&](int column, const Floats(&weights)[strip_vectors]) MYNA_INLINED {
        for (int v = 0; v < strip_vectors; ++v)
          panel.weights[first + column][strip * strip_vectors + v] = weights[v];
      });
    }
  }
};

}  // namespace

MatrixKernel find_float_kernel(const MatrixLayout& layout) {
#if defined(__AVX512VNNI__)
  if (layout.uses_amx && find_amx_float_kernel(layout)) return find_amx_float_kernel(layout);
#endif
  if (layout.kind == Kind::E4M3) return multiply_matrix<E4m3Weights>;
  if (layout.kind == Kind::F16) return multiply_matrix<FloatWeights<Kind::F16>>;
  if (layout.kind == Kind::BF16) return multiply_matrix<FloatWeights<Kind::BF16>>;
  return multiply_matrix<FloatWeights<Kind::F32>>;
}

}  // namespace myna::cpu::MYNA_ISA
