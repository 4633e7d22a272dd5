// The two orders in which a matrix product walks memory, for any kind of weight.
#pragma once

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/simd.h"

namespace myna::cpu::MYNA_ISA {

inline constexpr int strip_vectors = strip_rows / lanes;
inline constexpr int cache_line = 64;
/// For loops that move from stream to stream every few cache lines.
inline constexpr int prefetch_distance = 2048;
/// A lone stream must have all of a core's reads in flight.
inline constexpr int lone_prefetch_distance = 6144;

/// One of the places at which a matrix is being read.
struct Stream {
  int index;
  size_t spacing;  ///< In bytes.
};

/// For a few inputs, where memory bandwidth is the limit: each piece of a strip is decoded in
/// registers and used at once. `Weights` provides `stream_columns`, `bytes_before(layout, column)`
/// and `add_piece(task, bytes, column, count, sums, stream)`, which also prefetches.
template <class Weights>
void multiply_streaming(const MatrixTask& task) {
  const MatrixLayout& layout = *task.layout;
  const int length = (task.strip_count + layout.streams - 1) / layout.streams;
  for (int first = 0; first < length; ++first) {
    for (int column = 0; column < layout.columns; column += Weights::stream_columns) {
      const std::byte* piece = task.strips + Weights::bytes_before(layout, column);
      const int count = least(Weights::stream_columns, layout.columns - column);
      Stream stream{0, length * layout.strip_bytes};
      for (int strip = first; strip < task.strip_count; strip += length, ++stream.index) {
        Weights::add_piece(task, piece + strip * layout.strip_bytes, column, count,
                           task.sums + strip * strip_rows, stream);
      }
    }
  }
}

/// Fetches the weights of the next panel a little at a time, under the arithmetic of this one.
struct PanelPrefetch {
  const std::byte* start;
  size_t strip_bytes;
  int strips;
  size_t length;
  size_t share;
  size_t done = 0;

  MYNA_INLINE void advance() {
    for (const size_t end = least(done + share, length); done < end; done += cache_line) {
      for (int strip = 0; strip < strips; ++strip)
        __builtin_prefetch(start + strip * strip_bytes + done, 0, 2);
    }
  }
};

/// For many inputs, where arithmetic is the limit: a few panels of weights are decoded once into
/// the caches, and every input passes over them in tiles that fill the registers. `Weights`
/// provides `unpack` and the type `Panel`, with `strips`, `columns`, `at_once`, `tile_inputs` and
/// `add_tile<n>`.
template <class Weights>
void multiply_by_panels(const MatrixTask& task) {
  using Panel = typename Weights::Panel;
  constexpr int strips_at_once = Panel::at_once * Panel::strips;
  static_assert(Panel::at_once * sizeof(Panel) <= panel_bytes_limit &&
                Panel::strips * strip_rows <= panel_rows_limit);
  const MatrixLayout& layout = *task.layout;
  auto* panels = reinterpret_cast<Panel*>(task.panel);
  const size_t piece_bytes =
      least(Weights::bytes_before(layout, Panel::columns), layout.strip_bytes);
  const size_t share = piece_bytes / most(task.input_count / Panel::tile_inputs, 1) + 1;
  const auto piece = [&](int strip, int column) {
    return task.strips + strip * layout.strip_bytes + Weights::bytes_before(layout, column);
  };

  for (int column = 0; column < layout.columns; column += Panel::columns) {
    const int count = least(Panel::columns, layout.columns - column);
    for (int first = 0; first < task.strip_count; first += strips_at_once) {
      const int used = least(Panel::at_once, (task.strip_count - first - 1) / Panel::strips + 1);
      for (int i = 0; i < used * Panel::strips; ++i) {
        Weights::unpack(layout, piece(least(first + i, task.strip_count - 1), column), count,
                        i % Panel::strips, panels[i / Panel::strips]);
      }
      const bool more_strips = first + strips_at_once < task.strip_count;
      const std::byte* next = more_strips ? piece(first + strips_at_once, column)
                              : column + count < layout.columns ? piece(0, column + count)
                                                                : piece(task.strip_count, 0);
      PanelPrefetch prefetch{next, layout.strip_bytes, strips_at_once, piece_bytes, share};
      in_halving_tiles<Panel::tile_inputs>(task.input_count, [&](auto size, int input) {
        prefetch.advance();
        float* sums = task.sums + input * task.sums_stride + first * strip_rows;
        for (int i = 0; i < used; ++i, sums += Panel::strips * strip_rows) {
          panels[i].template add_tile<size.value>(layout, task.inputs + input, column, count, sums,
                                                  task.sums_stride);
        }
      });
    }
  }
}

template <class Weights>
void multiply_matrix(const MatrixTask& task) {
  if (task.input_count <= Weights::most_streamed_inputs) return multiply_streaming<Weights>(task);
  multiply_by_panels<Weights>(task);
}

/// A tile of sums in registers.
template <int Vectors, int Inputs>
struct SumTile {
  Floats sums[Inputs][Vectors];

  MYNA_INLINE SumTile(const float* from, int stride) {
    MYNA_UNROLL
    for (int i = 0; i < Inputs * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = load(from + i / Vectors * stride + i % Vectors * lanes);
    }
  }

  MYNA_INLINE void write(float* to, int stride) const {
    MYNA_UNROLL
    for (int i = 0; i < Inputs * Vectors; ++i) {
      store(to + i / Vectors * stride + i % Vectors * lanes, sums[i / Vectors][i % Vectors]);
    }
  }

  /// Adds the outer product of a column of weights and one value of each input.
  template <class Value>
  MYNA_INLINE void add(const Floats (&weights)[Vectors], Value&& value_of) {
    MYNA_UNROLL
    for (int input = 0; input < Inputs; ++input) {
      const Floats x = splat(value_of(input));
      MYNA_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[input][v] = fma(weights[v], x, sums[input][v]);
    }
  }
};

}  // namespace myna::cpu::MYNA_ISA
