// The products of attention. Keys are stored transposed, so in both a vector holds neighbouring
// results, and one kernel serves a single query and a whole prompt.
#include "backends/cpu/kernels/matrix_loops.h"
#include "backends/cpu/kernels/routines.h"

namespace myna::cpu::MYNA_ISA {
namespace {

constexpr int page_tile_vectors = registers == 32 ? 4 : 2;
constexpr int page_tile_rows = 6;

MYNA_INLINE Floats load_stored(const float* from) { return load(from); }
MYNA_INLINE Floats load_stored(const uint16_t* from) { return from_f16(load<Halves>(from)); }

template <class Stored>
MYNA_INLINE const Stored* first_of_column(const PageProduct& product, int column) {
  return static_cast<const Stored*>(product.right) + column / pane_columns * product.pane_stride +
         column % pane_columns;
}

/// With `Fetching`, it also asks for its share of the upcoming memory.
template <class Stored, int Vectors, int Rows, bool Fetching>
__attribute__((noinline)) void add_page_tile(const PageProduct& product, int row, int column) {
  const float* left = product.left + row * product.left_stride;
  const Stored* right = first_of_column<Stored>(product, column);
  float* out = product.out + row * product.out_stride + column;
  const ptrdiff_t left_stride = product.left_stride;
  const ptrdiff_t right_stride = product.right_stride;
  const ptrdiff_t pane_stride = product.pane_stride;
  const size_t depth = product.depth;
  constexpr int step_bytes = Vectors * lanes * sizeof(Stored);
  const size_t fetched = sizeof(Stored) * column * depth / 2;

  static constexpr float zeros[Vectors * lanes] = {};
  SumTile<Vectors, Rows> tile(product.overwrite ? zeros : out,
                              product.overwrite ? 0 : product.out_stride);
  size_t i = 0;
  do {
    Floats held[Vectors];
    MYNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      held[v] =
          load_stored(right + v * lanes / pane_columns * pane_stride + v * lanes % pane_columns);
    }
    MYNA_UNROLL
    for (int line = 0; Fetching && line < step_bytes; line += cache_line)
      __builtin_prefetch(product.upcoming[i % 2] + fetched + i / 2 * step_bytes + line, 0, 2);
    tile.add(held, [&](int r) { return left[r * left_stride + i]; });
    right += right_stride;
  } while (++i < depth);
  tile.write(out, product.out_stride);
}

template <class Stored>
void add_page_columns(const PageProduct& product, int first) {
  for (int row = 0; row < product.rows; ++row) {
    float* out = product.out + row * product.out_stride + first;
    const int count = product.columns - first;
    Floats sum = product.overwrite ? Floats{} : load_first(out, count);
    for (int i = 0; i < product.depth; ++i) {
      Stored padded[lanes] = {};
      __builtin_memcpy(padded, first_of_column<Stored>(product, first) + i * product.right_stride,
                       count * sizeof(Stored));
      sum = fma(load_stored(padded), splat(product.left[row * product.left_stride + i]), sum);
    }
    store_first(out, count, sum);
  }
}

template <class Stored>
void multiply_page(const PageProduct& product) {
  int column = 0;
  const auto add_columns = [&](auto vectors, auto most_rows) {
    constexpr int width = vectors.value * lanes;
    constexpr bool can_fetch = sizeof(Stored) == 2 && vectors.value > 1;
    const int first = column;
    column += (product.columns - first) / width * width;
    in_tiles<most_rows.value>(product.rows, [&](auto rows, int row) {
      const auto add_tile = row == 0 && product.upcoming[0] != nullptr
                                ? add_page_tile<Stored, vectors.value, rows.value, can_fetch>
                                : add_page_tile<Stored, vectors.value, rows.value, false>;
      for (int at = first; at < column; at += width) add_tile(product, row, at);
    });
  };
  // With few rows, a wider tile has enough sums that none waits for its last product.
  if (product.rows <= 2) add_columns(Count<4>{}, Count<2>{});
  add_columns(Count<page_tile_vectors>{}, Count<page_tile_rows>{});
  add_columns(Count<1>{}, Count<page_tile_rows>{});
  if (column < product.columns) add_page_columns<Stored>(product, column);
}

}  // namespace

void page_product(const PageProduct& product) {
  if (product.right_is_f16) return multiply_page<uint16_t>(product);
  multiply_page<float>(product);
}

}  // namespace myna::cpu::MYNA_ISA
