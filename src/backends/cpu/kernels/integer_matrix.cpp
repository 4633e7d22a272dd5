// Products of quantized weights and 8-bit activations, for every integer format. The codes of a
// group are summed exactly in integers, then scaled and added in the order of the columns.
#include "backends/cpu/kernels/block_scales.h"
#include "backends/cpu/kernels/byte_sum.h"
#include "backends/cpu/kernels/matrix_loops.h"
#include "backends/cpu/kernels/routines.h"

namespace myna::cpu::MYNA_ISA {
namespace {

constexpr int run_steps = run_columns / 4;

/// How codes reach the multiplier. Narrow ones have either offsets or a zero point, which
/// `Corrected` sums cancel by starting from a share of the activations' corrections.
template <int Bits, int Group, bool Offsets>
struct Summing {
  static constexpr int bits = Bits;
  static constexpr int group = Group;
  static constexpr bool offsets = Offsets;
  static constexpr bool corrected = !Offsets && (Bits < 8 || multiplies_unsigned_bytes);
};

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
      MYNA_UNROLL
      for (int step = 0; step < steps; ++step) {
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
        const QuantizedRun& activations = x[i][run];
        MYNA_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          Floats& sum = tile.sums[i][v];
          sum = fma(to_floats(exact[i][v].total), scales[v] * activations.scale, sum);
          if constexpr (How::offsets && parts == 1)
            sum = fma(offsets[v], splat(activations.sum), sum);
          if constexpr (How::offsets && parts == 2) {
            const float half_sum =
                static_cast<float>(activations.corrections[part]) * (activations.scale / -128);
            sum = fma(offsets[v], splat(half_sum), sum);
          }
        }
      }
    }
  }
  tile.write(sums, stride);
}

/// Weights as a byte each, with float scales.
template <class How>
struct IntegerPanel {
  static constexpr int vectors = most(2, strip_vectors);
  static constexpr int strips = vectors / strip_vectors;
  static constexpr int columns = 2 * block_columns;
  static constexpr int tile_inputs = registers == 32 ? 12 / vectors : 8 / vectors;

  Words codes[columns / 4][vectors];
  Floats scales[columns / How::group * vectors];
  Floats offsets[columns / How::group * vectors];

  template <int Inputs>
  __attribute__((noinline)) void add_tile(const MatrixLayout& layout, const void* const* inputs,
                                          int first, int count, float* sums, int stride) const {
    const auto read = [this](int run, int vector, int step) {
      return codes[run * run_steps + step][vector];
    };
    add_runs<How, vectors, Inputs>(layout, read, scales, offsets, inputs, first / run_columns,
                                   count / run_columns, sums, stride);
  }
};

template <int Bits, int Group, bool Offsets = false, bool Codebook = false>
struct IntegerWeights {
  using Streamed = Summing<Codebook ? 8 : Bits, Group, Offsets>;
  /// Where whole bytes cost no more, panels hold every format so, and share their kernels.
  using Panel =
      IntegerPanel<Summing<multiplies_unsigned_bytes ? 8 : Streamed::bits, Group, Offsets>>;
  static constexpr int stream_columns = block_columns;
  static constexpr int most_streamed_inputs = 12;
  static constexpr int run_bytes = plane_bytes(Bits, run_steps);
  static constexpr uint32_t signed_bytes =
      Streamed::bits == 8 && !multiplies_unsigned_bytes ? 0x80808080 : 0;

  static size_t bytes_before(const MatrixLayout& layout, int column) {
    return static_cast<size_t>(column / block_columns) * layout.block_bytes;
  }

  static MYNA_INLINE Words codebook_of(const MatrixLayout& layout) {
    Words table{};
    if constexpr (Codebook) {
      for (int i = 0; i < lanes; ++i)
        table[i] = load<uint32_t>(layout.codebook + i % 4 * 4) ^ signed_bytes;
    }
    return table;
  }

  static MYNA_INLINE Words decode(const std::byte* run, int step, Words codebook) {
    const Words codes = read_step<Bits>(run, run_steps, step);
    return Codebook ? look_up_bytes(codebook, codes) : codes ^ signed_bytes;
  }

  static void add_piece(const MatrixTask& task, const std::byte* block, int first, int count,
                        float* sums) {
    const MatrixLayout& layout = *task.layout;
    const Words codebook = codebook_of(layout);
    Floats scales[block_columns / Group * strip_vectors];
    Floats offsets[block_columns / Group * strip_vectors];
    const std::byte* codes = nullptr;
    for (int v = 0; v < strip_vectors; ++v) {
      codes = expand_scales<Group, Offsets>(layout, block, count, v,
                                            {scales + v, offsets + v, strip_vectors});
    }
    for (const std::byte* line = block; line < codes; line += cache_line) {
      __builtin_prefetch(line + prefetch_distance);
    }
    const auto read = [&](int run, int vector, int step) {
      if (vector == 0 && step < Bits)
        __builtin_prefetch(codes + run * run_bytes + step * cache_line + prefetch_distance);
      return decode(codes + run * run_bytes + vector * sizeof(Words), step, codebook);
    };
    in_tiles<strip_vectors == 4 ? 2 : 4>(
        task.input_count, [&](auto size, int input) __attribute__((always_inline)) {
          add_runs<Streamed, strip_vectors, size.value>(
              layout, read, scales, offsets, task.inputs + input, first / run_columns,
              count / run_columns, sums + input * task.sums_stride, task.sums_stride);
        });
  }

  static void unpack(const MatrixLayout& layout, const std::byte* block, int count, int strip,
                     Panel& panel) {
    const Words codebook = codebook_of(layout);
    const uint32_t recentre =
        multiplies_unsigned_bytes && !Offsets ? 0x01010101U * (128 - layout.zero_point) : 0;
    for (int first = 0; first < count; first += block_columns, block += layout.block_bytes) {
      const int columns = least(block_columns, count - first);
      for (int v = 0; v < strip_vectors; ++v) {
        const int vector = strip * strip_vectors + v;
        const int group = first / Group * Panel::vectors + vector;
        const std::byte* run = expand_scales<Group, Offsets>(
                                   layout, block, columns, v,
                                   {panel.scales + group, panel.offsets + group, Panel::vectors}) +
                               v * sizeof(Words);
        for (int at = first / 4; at < (first + columns) / 4; at += run_steps, run += run_bytes) {
          MYNA_UNROLL
          for (int step = 0; step < run_steps; ++step) {
            panel.codes[at + step][vector] = decode(run, step, codebook) + recentre;
          }
        }
      }
    }
  }
};

struct IntegerKernel {
  int bits;
  int group;
  bool offsets;
  bool codebook;
  MatrixKernel kernel;
};

template <int Bits, int Group, bool Offsets = false, bool Codebook = false>
constexpr IntegerKernel integer_kernel = {
    Bits, Group, Offsets, Codebook,
    multiply_matrix<IntegerWeights<Bits, Group, Offsets, Codebook>>};

constexpr IntegerKernel integer_kernels[] = {
    integer_kernel<8, 32>,
    integer_kernel<8, 16>,
// Processors without these extensions are rare enough not to earn the size of every kernel.
#if defined(__AVX2__) || defined(__aarch64__)
    integer_kernel<1, 32, false, true>,
    integer_kernel<2, 32, false, true>,
    integer_kernel<3, 16, false, true>,
    integer_kernel<2, 32>,
    integer_kernel<3, 16>,
    integer_kernel<5, 32>,
    integer_kernel<4, 16, false, true>,
    integer_kernel<4, 32, false, true>,
#endif
    integer_kernel<4, 32>,
    integer_kernel<6, 16>,
    integer_kernel<2, 16, true>,
    integer_kernel<4, 32, true>,
    integer_kernel<5, 32, true>,
};

}  // namespace

MatrixKernel find_integer_kernel(const MatrixLayout& layout) {
  if (layout.has_offsets != (layout.zero_point == 0)) return nullptr;
  for (const IntegerKernel& entry : integer_kernels) {
    if (entry.bits == layout.code_bits && entry.group == layout.group_values &&
        entry.offsets == layout.has_offsets && entry.codebook == layout.has_codebook) {
      return entry.kernel;
    }
  }
  return nullptr;
}

}  // namespace myna::cpu::MYNA_ISA
