// Products of quantized weights and 8-bit activations, for every integer format.
#include "backends/cpu/kernels/byte_matrices.h"
#include "backends/cpu/kernels/grid_blocks.h"
#include "backends/cpu/kernels/routines.h"

#if MYNA_SUMS_IN_SHORTS
#include "backends/cpu/kernels/short_sums.h"
#else
#include "backends/cpu/kernels/integer_sums.h"
#endif

namespace myna::cpu::MYNA_ISA {
namespace {

/// A block takes too long for the other streams to wait. So each of its runs fetches an eighth of
/// the next block of another stream in turn, which keeps all of them busy. A lone stream is
/// fetched in order.
template <int Lines>
struct BlockPrefetch {
  const std::byte* start;
  size_t spacing;
  size_t share;

  MYNA_INLINE BlockPrefetch(const std::byte* next_block, const MatrixLayout& layout, Stream stream)
      : spacing(stream.spacing), share(layout.block_bytes / block_runs) {
    if (layout.streams == 1) {
      start = next_block + lone_prefetch_distance;
      spacing = share;
      share *= most_streams;
    } else {
      start =
          next_block - stream.index * spacing + stream.index * (block_runs / most_streams) * share;
    }
  }

  MYNA_INLINE void fetch(unsigned run) const {
    const std::byte* lines = start + run % most_streams * spacing + run / most_streams * share;
    MYNA_UNROLL
    for (int line = 0; line < Lines; ++line) __builtin_prefetch(lines + line * cache_line);
  }
};

/// The scales and offsets of some blocks, each [group][Vectors].
template <class How, int Vectors, int Blocks>
struct ScaleTable {
  static constexpr int groups = block_columns / How::group;
  static constexpr int scale_count = groups + block_scale_count<How>;

  Floats scales[Blocks * scale_count * Vectors];
  Floats offsets[Blocks * groups * Vectors];

  MYNA_INLINE ScaleTarget target(int block, int vector) {
    return {scales + block * scale_count * Vectors + vector,
            offsets + block * groups * Vectors + vector, Vectors};
  }
};

/// Weights as a byte each.
template <class How>
struct IntegerPanel {
  static constexpr int vectors = most(2, strip_vectors);
  static constexpr int strips = vectors / strip_vectors;
  static constexpr int columns = 2 * block_columns;
  /// A small second cache delivers panels, in order, faster than it does the rows of many inputs.
  static constexpr int at_once = sums_in_shorts ? 8 : 1;
  static constexpr int tile_inputs = sums_in_shorts             ? (How::bits == 8 ? 4 : 5)
                                     : multiplies_byte_matrices ? 4
                                     : registers == 32          ? 12 / vectors
                                                                : 8 / vectors;

  Words codes[columns / 4][vectors];
  ScaleTable<How, vectors, columns / block_columns> table;

  template <int Inputs>
  __attribute__((noinline)) void add_tile(const MatrixLayout& layout, const void* const* inputs,
                                          int first, int count, float* sums, int stride) const {
    const auto read = [this](ptrdiff_t run, int vector, int step)
                          MYNA_INLINED { return (codes + run * run_steps)[step][vector]; };
    add_runs<How, vectors, Inputs>(layout, read, table.scales, table.offsets, inputs,
                                   first / run_columns, count / run_columns, sums, stride);
  }
};

/// What the codes of a format stand for.
enum class Levels { AroundZeroPoint, WithOffsets, Codebook };

template <int Bits, int Group, Levels Kind, bool Nested>
struct IntegerWeights {
  static constexpr bool has_offsets = Kind == Levels::WithOffsets;
  static constexpr bool has_codebook = Kind == Levels::Codebook;
  static constexpr bool may_be_grid = has_codebook && Bits == 4;
  using Streamed = Summing<has_codebook ? 8 : Bits, Group, has_offsets, Nested>;
  /// Where whole bytes cost no more, panels hold every format so, and share their kernels.
  static constexpr bool widens_panels = multiplies_unsigned_bytes && !sums_in_shorts;
  using Panel =
      IntegerPanel<Summing<widens_panels ? 8 : Streamed::bits, Group, has_offsets, Nested>>;
  static constexpr int stream_columns = block_columns;
  /// Below this, a panel's arithmetic is too short to hide the reading of the next one.
  static constexpr int most_streamed_inputs = 24;
  static constexpr int stream_tile_inputs = sums_in_shorts       ? Panel::tile_inputs
                                            : strip_vectors == 4 ? 2
                                                                 : 4;
  static constexpr int run_bytes = plane_bytes(Bits, run_steps);
  static constexpr uint32_t signed_bytes =
      Streamed::bits == 8 && !multiplies_unsigned_bytes ? 0x80808080 : 0;

  static size_t bytes_before(const MatrixLayout& layout, int column) {
    return static_cast<size_t>(column / block_columns) * layout.block_bytes;
  }

  static MYNA_INLINE Words codebook_of(const MatrixLayout& layout) {
    Words table{};
    if constexpr (has_codebook) {
      for (int i = 0; i < lanes; ++i)
        table[i] = load<uint32_t>(layout.codebook + i % 4 * 4) ^ signed_bytes;
    }
    return table;
  }

  static MYNA_INLINE Words decode(const std::byte* run, int step, Words codebook) {
    const Words codes = read_step<Bits>(run, run_steps, step);
    return has_codebook ? look_up_bytes(codebook, codes) : codes ^ signed_bytes;
  }

  static MYNA_INLINE const std::byte* with_codes(const MatrixLayout& layout, const std::byte* block,
                                                 ExpandedGridBlock& room) {
    return may_be_grid && layout.grid.entries ? expand_grid_block(layout, block, room) : block;
  }

  static void add_piece(const MatrixTask& task, const std::byte* stored, int first, int count,
                        float* sums, Stream stream) {
    const MatrixLayout& layout = *task.layout;
    ExpandedGridBlock room;
    const std::byte* block = with_codes(layout, stored, room);
    const Words codebook = codebook_of(layout);
    ScaleTable<Streamed, strip_vectors, 1> table;
    const std::byte* codes = nullptr;
    for (int v = 0; v < strip_vectors; ++v)
      codes = expand_scales<Streamed>(layout, block, count, v, table.target(0, v));
    const int runs = Nested ? block_runs : count / run_columns;
    const std::byte* next =
        runs == block_runs ? stored + layout.block_bytes : codes + runs * run_bytes;
    const BlockPrefetch<Bits + 1> prefetch(next, layout, stream);
    for (int run = runs; run < block_runs; ++run) prefetch.fetch(run);
    const auto read = [&](ptrdiff_t run, int vector, int step) MYNA_INLINED {
      if (vector == 0 && step == 0) prefetch.fetch(run);
      return decode(codes + run * run_bytes + vector * sizeof(Words), step, codebook);
    };
    const auto add_inputs = [&](auto size, int input) MYNA_INLINED {
      add_runs<Streamed, strip_vectors, size.value>(
          layout, read, table.scales, table.offsets, task.inputs + input, first / run_columns, runs,
          sums + input * task.sums_stride, task.sums_stride);
    };
    int input = 0;
    if constexpr (strip_vectors == 1) {
      for (; input + 8 <= task.input_count; input += 8) add_inputs(Count<8>{}, input);
    }
    in_tiles<stream_tile_inputs>(task.input_count, add_inputs, input);
  }

  static void unpack(const MatrixLayout& layout, const std::byte* stored, int count, int strip,
                     Panel& panel) {
    const Words codebook = codebook_of(layout);
    const uint32_t recentre =
        widens_panels && !has_offsets ? 0x01010101U * (128 - layout.zero_point) : 0;
    for (int first = 0; first < count; first += block_columns, stored += layout.block_bytes) {
      ExpandedGridBlock room;
      const std::byte* block = with_codes(layout, stored, room);
      const int columns = least(block_columns, count - first);
      for (int v = 0; v < strip_vectors; ++v) {
        const int vector = strip * strip_vectors + v;
        const ScaleTarget target = panel.table.target(first / block_columns, vector);
        const std::byte* run =
            expand_scales<Streamed>(layout, block, columns, v, target) + v * sizeof(Words);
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
  Levels levels;
  bool nested;
  MatrixKernel kernel;
};

/// Only 16-bit sums have a use for `Nested`. Elsewhere both kinds of entry are the same kernel.
template <int Bits, int Group, Levels Kind, bool Nested = false>
constexpr IntegerKernel integer_kernel = {
    Bits, Group, Kind, Nested,
    multiply_matrix<IntegerWeights<Bits, Group, Kind, Nested && sums_in_shorts>>};

constexpr IntegerKernel integer_kernels[] = {
    integer_kernel<8, 32, Levels::AroundZeroPoint>,
    integer_kernel<8, 16, Levels::AroundZeroPoint>,
// Processors without these extensions are rare enough not to earn the size of every kernel.
#if defined(__AVX2__) || defined(__aarch64__)
    integer_kernel<1, 32, Levels::Codebook>,
    integer_kernel<2, 32, Levels::AroundZeroPoint>,
    integer_kernel<3, 16, Levels::AroundZeroPoint, true>,
    integer_kernel<5, 32, Levels::AroundZeroPoint>,
    integer_kernel<4, 16, Levels::Codebook>,
    integer_kernel<4, 32, Levels::Codebook>,
#endif
    integer_kernel<4, 32, Levels::AroundZeroPoint>,
    integer_kernel<6, 16, Levels::AroundZeroPoint, true>,
    integer_kernel<2, 16, Levels::WithOffsets, true>,
    integer_kernel<4, 32, Levels::WithOffsets, true>,
    integer_kernel<5, 32, Levels::WithOffsets, true>,
    integer_kernel<4, 32, Levels::WithOffsets>,
    integer_kernel<5, 32, Levels::WithOffsets>,
};

}  // namespace

MatrixKernel find_integer_kernel(const MatrixLayout& layout) {
  if (layout.has_offsets != (layout.zero_point == 0)) return nullptr;
  const Levels levels = layout.has_offsets    ? Levels::WithOffsets
                        : layout.has_codebook ? Levels::Codebook
                                              : Levels::AroundZeroPoint;
  for (const IntegerKernel& entry : integer_kernels) {
    if (entry.bits == layout.code_bits && entry.group == layout.group_values &&
        entry.levels == levels && (!entry.nested || has_nested_header(layout))) {
      return entry.kernel;
    }
  }
  return nullptr;
}

}  // namespace myna::cpu::MYNA_ISA
