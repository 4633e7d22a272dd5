// The core of the streamed products. A thread block takes a few tiles of each of its matrices,
// its "parts", and deals their blocks to its warps in equal runs, so that every warp streams one
// stretch of memory. The tensor cores multiply up to 8 rows at the cost of one.
//
// 16 warps of 64 registers leave half of a multiprocessor to the next kernel, which can then fetch
// its first weights while this one runs.
#pragma once

#include "backends/cuda/kernels/matrix.cuh"
#include "backends/cuda/kernels/products.h"
#include "backends/cuda/kernels/tensor_cores.cuh"

namespace myna::cuda::streamed {

inline constexpr int warps = 16;
inline constexpr int threads = warps * warp_lanes;
inline constexpr int most_rows = 8;

struct Part {
  const std::byte* data;
  Encoding encoding;
};

struct Knobs {
  int early_bytes, distance, late_release;
};

/// How a launch divides its work and its shared memory.
struct Layout {
  int tiles = 0;         ///< The most that a thread block takes of each part.
  int rows = 0;          ///< The most that it multiplies at once.
  int input_stride = 0;  ///< In F16s.
  int sums_offset = 0;
  int norm_offset = 0;
  int parts_offset = 0;
  int bytes = 0;
  Knobs knobs;

  struct Needs {
    int parts, tiles, rows, inputs, columns;
    bool norm;
  };

  explicit Layout(const Needs& needs)
      : tiles(needs.tiles),
        rows(needs.rows),
        // The padding puts neighbouring rows in different banks.
        input_stride(round_up(needs.columns, block_columns) + 8),
        sums_offset(warps * sizeof(ScaleExchange) + needs.inputs * input_stride * 2),
        norm_offset(sums_offset + (needs.parts * tiles + warps) * rows * tile_rows * 4),
        parts_offset(norm_offset + (needs.norm ? input_stride * 4 : 0)),
        bytes(parts_offset + needs.parts * sizeof(Part)),
        knobs{tuning("EARLY", 8192), tuning("DIST", 8192), tuning("LATE", 0)} {}
};

/// One thread block's work. Only the last part may differ from the others in width.
struct Work {
  int parts;
  int tiles;
  int blocks;
  int last_blocks;
  int rows;
  bool input_per_part;  ///< Otherwise all parts take the same rows.
};

class Multiplier {
 public:
  __device__ __forceinline__ Multiplier(const Layout& layout, const Work& work, std::byte* shared)
      : layout_(layout), work_(work), shared_(shared) {
    const int items = ((work.parts - 1) * work.blocks + work.last_blocks) * work.tiles;
    run_ = divide_up(items, warps);
    item_ = warp_index() * run_;
    end_ = min(item_ + run_, items);
  }

  __device__ __forceinline__ Part* parts() const {
    return reinterpret_cast<Part*>(shared_ + layout_.parts_offset);
  }

  /// Starts to load the warp's first blocks. The parts must be in place.
  __device__ __forceinline__ void start() {
    if (item_ >= end_) return;
    const int first = part_of(item_);
    const Part& part = parts()[first];
    const int block_bytes = part.encoding.block_bytes();
    const std::byte* block = part.data + int64_t{item_ - first_item(first)} * block_bytes;
    reader_.start(part.encoding, block);
    if (lane_index() != 0) return;
    const int stop = min(end_, first_item(first) + work_.tiles * blocks_of(first));
    const int bytes = min((stop - item_) * block_bytes, layout_.knobs.early_bytes);
    if (bytes) prefetch_run(block, bytes);
    if (stop < end_ && layout_.knobs.early_bytes) {
      const Part& next = parts()[first + 1];
      const int count = min(end_ - stop, work_.tiles * blocks_of(first + 1));
      prefetch_run(next.data, min(count * next.encoding.block_bytes(), layout_.knobs.early_bytes));
    }
  }

  /// The caller synchronizes before the inputs are loaded.
  __device__ __forceinline__ void load_norm(const InputNorm& norm, int width) const {
    if (!norm.scale) return;
    for (int i = threadIdx.x * 4; i < width; i += threads * 4) {
      *reinterpret_cast<float4*>(norm_scale() + i) = load_four(norm.scale, i, width);
    }
  }

  /// Converts up to 16 rows, from number `first`, to F16. `last_width` is that of the last of them.
  __device__ __forceinline__ void load_inputs(Floats x, int first, int count, int width,
                                              int last_width, const InputNorm& norm) const {
    const int team = warps >> (32 - __clz(count - 1));
    const int row = warp_index() / team, stride = team * warp_lanes * 4;
    const int start = threadIdx.x * 4 - row * stride;
    const float* source = x.row(row);
    width = row >= count ? 0 : row == count - 1 ? last_width : width;
    float factor = 1;
    if (norm.enabled) {
      __shared__ float of_warp[warps];
      float squares = 0;
      for_each_four(source, start, stride, width, width,
                    [&](int, float4 values) { squares += dot(values, values); });
      squares = reduce_lanes(squares, Sum{});
      if (lane_index() == 0) of_warp[warp_index()] = squares;
      __syncthreads();
      squares = reduce_lanes<warps>(
          lane_index() % warps < team ? of_warp[row * team + lane_index() % warps] : 0, Sum{});
      factor = rsqrtf(squares / width + norm.epsilon);
    }
    // In each quarter, the 16 values that a lane feeds to the tensor cores are put side by side.
    auto* pairs = reinterpret_cast<uint32_t*>(inputs() + (first + row) * layout_.input_stride);
    for_each_four(source, start, stride, width, round_up(width, block_columns),
                  [&](int column, float4 values) {
                    values = values * factor;
                    if (norm.scale && column < width) {
                      values = values * *reinterpret_cast<const float4*>(norm_scale() + column);
                    }
                    const int place = column / 64 * 32 + column % 8 * 4 + column % 64 / 8;
                    pairs[place] = pack_halves(values.x, values.y);
                    pairs[place + 8] = pack_halves(values.z, values.w);
                  });
  }

  /// Runs the warp's share. The caller synchronizes before and after.
  __device__ __forceinline__ void multiply() {
    for (bool started = true; item_ < end_; started = false) {
      const int index = part_of(item_);
      const Part& part = parts()[index];
      if (!started) reader_.start(part.encoding, part.data);
      with_codes(part.encoding.codes,
                 [&](auto kind) { multiply_part<decltype(kind)::codes>(index, part.encoding); });
    }
  }

  /// The product of a part's matrix row, counted from the first of this block, with an input row.
  __device__ __forceinline__ float result(int part, int matrix_row, int row) const {
    const int tile = matrix_row / tile_rows, blocks = blocks_of(part);
    const int first = first_item(part) + tile * blocks;
    float sum = 0;
    for (int warp = first / run_; warp * run_ < first + blocks; ++warp) {
      sum += sums_of(part * work_.tiles + tile, warp)[row * tile_rows + matrix_row % tile_rows];
    }
    return sum;
  }

 private:
  /// Issues several loads before it uses the first.
  template <class Use>
  static __device__ __forceinline__ void for_each_four(const float* source, int start, int stride,
                                                       int width, int end, Use use) {
    constexpr int together = 4;
    const bool whole = is_aligned(source) && width % 4 == 0;
#pragma unroll 1
    for (int column = start; column < end; column += whole ? together * stride : stride) {
      if (!whole) {
        use(column, load_four(source, column, width));
        continue;
      }
      float4 values[together];
#pragma unroll
      for (int i = 0; i < together; ++i) {
        const int at = column + i * stride;
        values[i] = at < width ? *reinterpret_cast<const float4*>(source + at) : float4{};
      }
#pragma unroll
      for (int i = 0; i < together; ++i) {
        if (column + i * stride < end) use(column + i * stride, values[i]);
      }
    }
  }

  template <Codes codes>
  __device__ __forceinline__ void multiply_part(int part, const Encoding& encoding) {
    const int blocks = blocks_of(part), block_bytes = encoding.block_bytes();
    const int done = item_ - first_item(part);
    int left = min(end_ - item_, work_.tiles * blocks - done);
    item_ += left;
    int segment = part * work_.tiles + done / blocks, block = done % blocks;
    const int input = work_.input_per_part ? part : min(lane_index() / 4, work_.rows - 1);
    const auto* x = reinterpret_cast<const uint4*>(inputs() + input * layout_.input_stride) +
                    lane_index() % 4 * 2;
    auto& exchange = reinterpret_cast<ScaleExchange*>(shared_)[warp_index()];
    float sums[4] = {};
#pragma unroll 1
    while (left-- > 0) {
      const int distance = layout_.knobs.distance;
      if (lane_index() == 0 && distance && left * block_bytes >= distance) {
        prefetch_run(reader_.block() + distance, block_bytes);
      }
      reader_.read<codes>(encoding, block_bytes, left > 0, exchange,
                          [&](int index, const Quarter& quarter) {
                            const uint4* pairs = x + block * 32 + index * 8;
                            const uint4 low = pairs[0], high = pairs[1];
                            multiply_add(sums, quarter[0], low.x, low.y);
                            multiply_add(sums, quarter[1], low.z, low.w);
                            multiply_add(sums, quarter[2], high.x, high.y);
                            multiply_add(sums, quarter[3], high.z, high.w);
                          });
      if (++block < blocks && left > 0) continue;
      float* out = sums_of(segment++, warp_index()) + lane_index() / 4;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int row = lane_index() % 4 * 2 + i % 2;
        if (row < work_.rows) out[row * tile_rows + i / 2 * 8] = sums[i] * encoding.correction();
        sums[i] = 0;
      }
      block = 0;
    }
  }

  __device__ __forceinline__ int first_item(int part) const {
    return part * work_.tiles * work_.blocks;
  }
  __device__ __forceinline__ int part_of(int item) const {
    return min(item / (work_.tiles * work_.blocks), work_.parts - 1);
  }
  __device__ __forceinline__ int blocks_of(int part) const {
    return part == work_.parts - 1 ? work_.last_blocks : work_.blocks;
  }
  __device__ __forceinline__ uint16_t* inputs() const {
    return reinterpret_cast<uint16_t*>(shared_ + warps * sizeof(ScaleExchange));
  }
  __device__ __forceinline__ float* norm_scale() const {
    return reinterpret_cast<float*>(shared_ + layout_.norm_offset);
  }
  /// A segment is one tile of one part. Runs are in order, so no two meetings of a segment and a
  /// warp have the same sum of indices.
  __device__ __forceinline__ float* sums_of(int segment, int warp) const {
    return reinterpret_cast<float*>(shared_ + layout_.sums_offset) +
           (segment + warp) * layout_.rows * tile_rows;
  }

  const Layout& layout_;
  const Work work_;
  std::byte* shared_;
  int run_, item_, end_;
  BlockReader reader_;
};

/// The fewest tiles a thread block may take so that `blocks_with(tiles)` blocks all run at once.
template <class Count>
int tiles_to_fill(int resident_blocks, int most, Count blocks_with) {
  int tiles = 1;
  while (tiles < most && blocks_with(tiles) > resident_blocks) ++tiles;
  return tiles;
}

template <class Product>
struct Task {
  Product product;
  Layout layout;
};

}  // namespace myna::cuda::streamed
