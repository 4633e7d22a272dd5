// Products with BF16 weights on AMX, whose tiles are loaded straight from the strips. An activation
// is split into two BF16 parts that together keep 16 bits of it. Every batch size comes this way,
// because AMX adds in an order of its own. Quantized weights gain nothing from AMX: storing the
// tiles after every group of 32, to scale them, costs what the products save.
#include "backends/cpu/kernels/amx.h"
#include "backends/cpu/kernels/matrix_loops.h"
#include "backends/cpu/kernels/routines.h"

#if defined(__AVX512VNNI__)
namespace myna::cpu::MYNA_ISA {
namespace {

constexpr int split_inputs = 16;
constexpr int split_columns = 512;
constexpr int bf16_tile_columns = 32;
constexpr int bf16_tile_bytes = bf16_tile_columns / 2 * strip_step_bytes;

/// The high parts of a tile's activations, then the low ones.
using SplitTile = Halves[2][split_inputs][2];
static_assert(split_columns / bf16_tile_columns * sizeof(SplitTile) <= panel_bytes_limit);

void split_activations(const void* const* inputs, int count, int first, int tiles, SplitTile* out) {
  const auto rounded = [](Floats x) { return ((Words)x + 0x8000) & 0xffff0000; };
  for (int input = 0; input < count; ++input) {
    const float* x = static_cast<const float*>(inputs[input]) + first;
    for (int v = 0; v < 2 * tiles; ++v) {
      const Floats whole = load(x + v * lanes);
      const Words high = rounded(whole);
      const Words low = rounded(whole - (Floats)high);
      out[v / 2][0][input][v % 2] = __builtin_convertvector(high >> 16, Halves);
      out[v / 2][1][input][v % 2] = __builtin_convertvector(low >> 16, Halves);
    }
  }
}

template <class Work>
MYNA_INLINE void for_sum_tiles(Work&& work) {
  work(Count<0>{});
  work(Count<1>{});
  work(Count<2>{});
  work(Count<3>{});
}

/// Adds `tiles` tiles of columns, from `offset` bytes into each of four strips.
void add_bf16_tiles(const MatrixTask& task, int first_strip, size_t offset, const SplitTile* x,
                    int tiles, float* sums, bool from_memory) {
  const size_t strip_bytes = task.layout->strip_bytes;
  const std::byte* strips[4];
  for (int i = 0; i < 4; ++i) {
    strips[i] = task.strips + least(first_strip + i, task.strip_count - 1) * strip_bytes;
  }
  const ptrdiff_t stride = task.sums_stride * ptrdiff_t{sizeof(float)};
  for_sum_tiles([&](auto i) { amx::load<i.value>(sums + i.value * strip_rows, stride); });
  for (int tile = 0; tile < tiles; ++tile, offset += bf16_tile_bytes) {
    amx::load<4>(x[tile][0], cache_line);
    amx::load<5>(x[tile][1], cache_line);
    const size_t ahead =
        tile + 2 < tiles ? 2 * bf16_tile_bytes : 4 * strip_bytes - (tiles - 2) * bf16_tile_bytes;
    for (int line = 0; from_memory && line < bf16_tile_bytes; line += cache_line) {
      for (const std::byte* strip : strips) __builtin_prefetch(strip + offset + ahead + line);
    }
    for_sum_tiles([&](auto i) {
      amx::load<6 + i.value % 2>(strips[i.value] + offset, strip_step_bytes);
      amx::add_bf16_product<i.value, 4, 6 + i.value % 2>();
      amx::add_bf16_product<i.value, 5, 6 + i.value % 2>();
    });
  }
  for_sum_tiles([&](auto i) { amx::store<i.value>(sums + i.value * strip_rows, stride); });
}

void multiply_bf16_on_amx(const MatrixTask& task) {
  auto* split = reinterpret_cast<SplitTile*>(task.panel);
  for (int input = 0; input < task.input_count; input += split_inputs) {
    const int count = least(split_inputs, task.input_count - input);
    const amx::Tiles shaped(count);
    for (int column = 0; column < task.layout->columns; column += split_columns) {
      const int tiles = least(split_columns, task.layout->columns - column) / bf16_tile_columns;
      split_activations(task.inputs + input, count, column, tiles, split);
      for (int strip = 0; strip < task.strip_count; strip += 4) {
        add_bf16_tiles(task, strip, size_t{bf16_tile_bytes} * (column / bf16_tile_columns), split,
                       tiles, task.sums + input * task.sums_stride + strip * strip_rows,
                       input == 0);
      }
    }
  }
}

}  // namespace

MatrixKernel find_amx_float_kernel(const MatrixLayout& layout) {
  const bool fits =
      layout.kind == MatrixLayout::Kind::BF16 && layout.columns % bf16_tile_columns == 0;
  return fits ? multiply_bf16_on_amx : nullptr;
}

}  // namespace myna::cpu::MYNA_ISA
#endif
