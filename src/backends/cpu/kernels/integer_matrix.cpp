// Products of quantized weights and 8-bit activations, for every integer format.
#include "backends/cpu/kernels/block_scales.h"
#include "backends/cpu/kernels/integer_sums.h"
#include "backends/cpu/kernels/routines.h"

namespace myna::cpu::MYNA_ISA {
namespace {

/// A block takes too long for the other streams to wait. So each of its runs fetches an eighth of
/// the next block of another stream in turn, which keeps all of them busy.
template <int Lines>
struct BlockPrefetch {
  static constexpr int runs = block_columns / run_columns;
  const std::byte* start;
  size_t spacing;
  size_t share;

  MYNA_INLINE BlockPrefetch(const std::byte* next_block, size_t block_bytes, Stream stream)
      : spacing(stream.spacing), share(block_bytes / runs) {
    start = next_block - stream.index * spacing + stream.index * (runs / stream_count) * share;
  }

  MYNA_INLINE void fetch(unsigned run) const {
    const std::byte* lines = start + run % stream_count * spacing + run / stream_count * share;
    MYNA_UNROLL
    for (int line = 0; line < Lines; ++line) __builtin_prefetch(lines + line * cache_line);
  }
};

template <int Bits, int Group, bool Offsets = false, bool Codebook = false>
struct IntegerWeights {
  using Streamed = Summing<Codebook ? 8 : Bits, Group, Offsets>;
  /// Where whole bytes cost no more, panels hold every format so, and share their kernels.
  using Panel =
      IntegerPanel<Summing<multiplies_unsigned_bytes ? 8 : Streamed::bits, Group, Offsets>>;
  static constexpr int stream_columns = block_columns;
  /// Below this, a panel's arithmetic is too short to hide the reading of the next one.
  static constexpr int most_streamed_inputs = 24;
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
                        float* sums, Stream stream) {
    const MatrixLayout& layout = *task.layout;
    const Words codebook = codebook_of(layout);
    Floats scales[block_columns / Group * strip_vectors];
    Floats offsets[block_columns / Group * strip_vectors];
    const std::byte* codes = nullptr;
    for (int v = 0; v < strip_vectors; ++v) {
      codes = expand_scales<Group, Offsets>(layout, block, count, v,
                                            {scales + v, offsets + v, strip_vectors});
    }
    const int runs = count / run_columns;
    const BlockPrefetch<Bits + 1> prefetch(codes + runs * run_bytes, layout.block_bytes, stream);
    for (int run = runs; run < prefetch.runs; ++run) prefetch.fetch(run);
    const auto read = [&](int run, int vector, int step) {
      if (vector == 0 && step == 0) prefetch.fetch(run);
      return decode(codes + run * run_bytes + vector * sizeof(Words), step, codebook);
    };
    const auto add_inputs = [&](auto size, int input) __attribute__((always_inline)) {
      add_runs<Streamed, strip_vectors, size.value>(
          layout, read, scales, offsets, task.inputs + input, first / run_columns, runs,
          sums + input * task.sums_stride, task.sums_stride);
    };
    int input = 0;
    if constexpr (strip_vectors == 1) {
      for (; input + 8 <= task.input_count; input += 8) add_inputs(Count<8>{}, input);
    }
    in_tiles<strip_vectors == 4 ? 2 : 4>(task.input_count, add_inputs, input);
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
