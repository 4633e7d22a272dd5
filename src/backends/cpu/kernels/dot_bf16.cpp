// Products with BF16 weights by AVX-512's dot product of pairs, for activations rounded to BF16.
// Its instructions are written out, so that they can live in these kernels and be chosen at run
// time. Every batch size comes this way, and adds the pairs in the order of the columns.
#include "backends/cpu/kernels/matrix_loops.h"
#include "backends/cpu/kernels/routines.h"

#if defined(__AVX512VNNI__)
namespace myna::cpu::MYNA_ISA {
namespace {

constexpr int pair_tile_strips = 4;
constexpr int pair_tile_inputs = 6;
constexpr int most_rounded_inputs = 24;
static_assert(pair_tile_strips * strip_rows <= panel_rows_limit);

/// Some columns of some inputs, two to a word.
struct RoundedInputs {
  uint32_t* pairs;
  int stride;
  int first_column;
  int columns;

  void fill(const void* const* inputs, int count) const {
    for (int input = 0; input < count; ++input) {
      const float* x = static_cast<const float*>(inputs[input]) + first_column;
      for (int i = 0; i < columns; i += 2 * lanes) {
        const Floats low = load_first(x + i, columns - i);
        const Floats high = load_first(x + i + lanes, most(columns - i - lanes, 0));
        Words rounded;
        asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(rounded) : "v"(low), "v"(high));
        store(pairs + input * stride + i / 2, rounded);
      }
    }
  }
};

/// Takes strips that lie `spacing` apart. Those beyond the last repeat it, into spare sums.
template <int Inputs>
__attribute__((noinline)) void add_pair_tile(const MatrixTask& task, const RoundedInputs& x,
                                             int input, int first_strip, int spacing, float* sums) {
  const std::byte* strips[pair_tile_strips];
  Floats tile[Inputs][pair_tile_strips];
  const auto sums_of = [&](int i, int s) {
    return sums + (input + i) * task.sums_stride + (first_strip + s * spacing) * strip_rows;
  };
  MYNA_UNROLL
  for (int s = 0; s < pair_tile_strips; ++s) {
    const int strip = least(first_strip + s * spacing, task.strip_count - 1);
    strips[s] =
        task.strips + strip * task.layout->strip_bytes + x.first_column / 2 * strip_step_bytes;
    MYNA_UNROLL
    for (int i = 0; i < Inputs; ++i) tile[i][s] = load(sums_of(i, s));
  }
  const uint32_t* pairs = x.pairs + input * x.stride;
  for (ptrdiff_t step = 0, steps = x.columns / 2; step < steps; ++step) {
    Words weights[pair_tile_strips];
    MYNA_UNROLL
    for (int s = 0; s < pair_tile_strips; ++s) {
      weights[s] = load<Words>(strips[s] + step * strip_step_bytes);
      __builtin_prefetch(strips[s] + step * strip_step_bytes + prefetch_distance);
    }
    MYNA_UNROLL
    for (int i = 0; i < Inputs; ++i) {
      const Words pair = pairs[i * x.stride + step] + Words{};
      MYNA_UNROLL
      for (int s = 0; s < pair_tile_strips; ++s)
        asm("vdpbf16ps %2, %1, %0" : "+v"(tile[i][s]) : "v"(weights[s]), "v"(pair));
    }
  }
  MYNA_UNROLL
  for (int i = 0; i < Inputs * pair_tile_strips; ++i) {
    store(sums_of(i / pair_tile_strips, i % pair_tile_strips),
          tile[i / pair_tile_strips][i % pair_tile_strips]);
  }
}

}  // namespace

void multiply_bf16_in_pairs(const MatrixTask& task) {
  const int columns = task.layout->columns;
  const int spacing = (task.strip_count + pair_tile_strips - 1) / pair_tile_strips;
  for (int first = 0; first < task.input_count; first += most_rounded_inputs) {
    const int count = least(most_rounded_inputs, task.input_count - first);
    const int stride = static_cast<int>(panel_bytes_limit / sizeof(Words)) / count * lanes;
    for (int column = 0; column < columns; column += 2 * stride) {
      const RoundedInputs x{reinterpret_cast<uint32_t*>(task.panel), stride, column,
                            least(2 * stride, columns - column)};
      x.fill(task.inputs + first, count);
      for (int strip = 0; strip < spacing; ++strip) {
        in_tiles<pair_tile_inputs>(count, [&](auto size, int input) {
          add_pair_tile<size.value>(task, x, input, strip, spacing,
                                    task.sums + first * task.sums_stride);
        });
      }
    }
  }
}

}  // namespace myna::cpu::MYNA_ISA
#endif
