// Dense products of up to eight rows, such as a draft's or a few sequences'. The rows are the eight
// columns of the tensor cores' product, so they cost little more than one.
//
// A thread block takes a few tiles. Their blocks are dealt to its warps column by column, so a warp
// keeps its inputs in registers while it goes through the tiles, and no input is read twice. As in
// streamed.cuh, the weights are requested while the kernel before this one still runs.
#include "backends/cuda/kernels/bulk_copies.cuh"
#include "backends/cuda/kernels/expression.cuh"
#include "backends/cuda/kernels/few_rows.cuh"

namespace myna::cuda {
namespace {

constexpr int few_warps = 8;
/// More requests at once would hold up the kernel that still runs.
constexpr int early_blocks = 4;

struct FewRowsTask {
  FewRowsProduct product;
  int parts;      ///< The matrices of one output.
  int tiles = 1;  ///< The most that a thread block takes of each.
  int row_pairs;
  RingShape ring;

  FewRowsTask(const FewRowsProduct& own, const Hardware& hardware)
      : product(own),
        parts(own.projections.activated ? own.projections.count : 1),
        row_pairs(divide_up(own.rows, 2)) {
    const auto widen_for = [&](int resident) {
      for (tiles = 1; tiles <= few_warps && thread_blocks() > resident;) ++tiles;
    };
    // Each thread block reads the whole input, so only a long product takes two to a
    // multiprocessor.
    widen_for(hardware.multiprocessors);
    if (parts * tiles > 2 || !hardware.has_bulk_copies) widen_for(2 * hardware.multiprocessors);
    constexpr int fixed_bytes = few_warps * sizeof(ScaleExchange) + 1024;
    const bool is_alone = thread_blocks() <= hardware.multiprocessors;
    ring = RingShape(
        hardware, own.projections.largest_block(), RingShape::most_stages,
        (hardware.shared_bytes / (is_alone ? 1 : 2) - fixed_bytes - rings_offset()) / few_warps);
    if (ring.stages == 1) ring.stages = 2;
  }

  int thread_blocks() const {
    int count = 0;
    for (int i = 0; i < product.projections.output_count(); ++i)
      count += divide_up(product.projections.items[i].matrix.tiles(), tiles);
    return count;
  }

  /// In fours, as a lane gets them from the tensor cores.
  MYNA_ANYWHERE int sums_in_tile() const { return 8 * row_pairs; }
  MYNA_ANYWHERE int sums_in_warp() const { return parts * tiles * sums_in_tile(); }
  MYNA_ANYWHERE int buffer_offset(int warp) const {
    return few_warps * sums_in_warp() * 16 + warp * FewRowsInput::buffer_bytes(product);
  }
  MYNA_ANYWHERE int rings_offset() const { return buffer_offset(few_warps); }
};

/// A warp's run of blocks, and its sums for each tile.
class FewRowsWarp {
 public:
  __device__ __forceinline__ FewRowsWarp(const FewRowsTask& task, const Projection* items,
                                         int first_tile, std::byte* shared, int warp)
      : task_(task),
        items_(items),
        first_tile_(first_tile),
        tiles_(min(task.tiles, items->matrix.tiles() - first_tile)),
        sums_(reinterpret_cast<float4*>(shared) + warp * task.sums_in_warp()),
        ring_(task.ring, shared + task.rings_offset() + warp * task.ring.warp_bytes()) {
    const int in_column = task.parts * tiles_, all = in_column * items->matrix.blocks();
    const int first = warp * all / few_warps;
    left_ = unrequested_ = (warp + 1) * all / few_warps - first;
    at_ = requested_ = {first / in_column, first % in_column / tiles_, first % tiles_};
    aim();
#pragma unroll 1
    for (int i = 0; i < min(ring_.depth(), left_); ++i) {
      if (i >= early_blocks) ring_.await(i - early_blocks);
      request_next();
    }
    for (int i = lane_index(); i < task.sums_in_warp(); i += warp_lanes) sums_[i] = {};
  }

  __device__ __forceinline__ void run(ScaleExchange& exchange, std::byte* buffer) {
    FewRowsInput input(task_.product, buffer);
    input.fetch(at_.block);
#pragma unroll 1
    while (left_ > 0) {
      input.take();
      if (at_.part * tiles_ + at_.tile + left_ > task_.parts * tiles_) input.fetch(at_.block + 1);
#pragma unroll 1
      do {
        multiply_part(input, exchange);
      } while (left_ > 0 && at_.part > 0);
    }
  }

 private:
  struct Place {
    int block, part, tile;
  };

  __device__ __forceinline__ void next_part(Place& place) const {
    place.tile = 0;
    if (++place.part == task_.parts) place.part = 0, ++place.block;
  }

  __device__ __forceinline__ void multiply_part(const FewRowsInput& input,
                                                ScaleExchange& exchange) {
    const Encoding& encoding = items_[at_.part].matrix.encoding;
    const int count = min(left_, tiles_ - at_.tile), pair = lane_index() % 4;
    float4* total = sums_ + (at_.part * task_.tiles + at_.tile) * task_.sums_in_tile() +
                    lane_index() / 4 * task_.row_pairs + pair;
    with_encoding(
        encoding, [&](auto kind, const Encoding& known) __attribute__((always_inline)) {
#pragma unroll 1
          for (int i = 0; i < count; ++i, total += task_.sums_in_tile()) {
            float sums[2][4] = {};
            read_values<decltype(kind)::codes>(
                known, ring_.take(), exchange,
                [&](int index, const Quarter& quarter) { input.multiply(sums, index, quarter); });
            request_next();
            const float4 both{sums[0][0] + sums[1][0], sums[0][1] + sums[1][1],
                              sums[0][2] + sums[1][2], sums[0][3] + sums[1][3]};
            if (pair < task_.row_pairs) *total = both + *total;
          }
        });
    left_ -= count;
    next_part(at_);
  }

  __device__ __forceinline__ void aim() {
    const Matrix& matrix = items_[requested_.part].matrix;
    source_bytes_ = matrix.encoding.block_bytes;
    source_ = matrix.tile(0, first_tile_ + requested_.tile) + requested_.block * source_bytes_;
  }

  __device__ __forceinline__ void request_next() {
    if (unrequested_-- <= 0) return;
    ring_.request(source_, source_bytes_);
    source_ += source_bytes_ * items_->matrix.blocks();
    if (++requested_.tile < tiles_) return;
    next_part(requested_);
    aim();
  }

  const FewRowsTask& task_;
  const Projection* items_;
  const int first_tile_, tiles_;
  float4* sums_;
  BlockRing ring_;
  Place at_, requested_;
  int left_, unrequested_, source_bytes_;
  const std::byte* source_;
};

__global__ void __launch_bounds__(few_warps* warp_lanes, 2)
    few_rows_product(const __grid_constant__ FewRowsTask task) {
  extern __shared__ __align__(16) std::byte shared[];
  __shared__ ScaleExchange exchanges[few_warps];
  const FewRowsProduct& product = task.product;
  const Projections& projections = product.projections;
  int output = 0, first_tile = blockIdx.x * task.tiles;
  while (first_tile >= projections.items[output].matrix.tiles())
    first_tile -= round_up(projections.items[output++].matrix.tiles(), task.tiles);
  const Projection* items = projections.items + output;
  const int warp = uniform_warp_index();
  FewRowsWarp own(task, items, first_tile, shared, warp);
  take_turn();

  // In the end each warp finishes one tile, with the rows and columns of the tensor cores' sums.
  const auto row_of = [&](int i) { return lane_index() % 4 * 2 + i % 2; };
  const auto column_of = [&](int i) {
    return (first_tile + warp) * tile_rows + lane_index() / 4 + i / 2 * 8;
  };
  const auto exists = [&](int i) {
    return warp < task.tiles && row_of(i) < product.rows && column_of(i) < items->matrix.rows;
  };
  const Residual& residual = projections.residual;
  float added[4];
#pragma unroll
  for (int i = 0; i < 4; ++i)
    added[i] = residual.rows.data && exists(i) ? residual.rows.row(row_of(i))[column_of(i)] : 0;
  own.run(exchanges[warp], shared + task.buffer_offset(warp));
  __syncthreads();
  if (!exists(0)) return;

  const auto total = [&](int part) {
    const float4* sums = reinterpret_cast<const float4*>(shared) +
                         (part * task.tiles + warp) * task.sums_in_tile() +
                         lane_index() / 4 * task.row_pairs + lane_index() % 4;
    float4 sum = sums[0];
#pragma unroll
    for (int other = 1; other < few_warps; ++other) sum = sum + sums[other * task.sums_in_warp()];
    const float* bias = items[part].bias;
    const float upper = bias ? bias[column_of(0)] : 0,
                lower = bias && exists(2) ? bias[column_of(2)] : 0;
    return sum * items[part].matrix.encoding.correction() + float4{upper, upper, lower, lower};
  };
  float4 four = total(0);
  if (projections.activated) four = activate(projections.activation, four, total(task.parts - 1));
  const float values[4] = {four.x, four.y, four.z, four.w};
  const Output& result = projections.outputs[output];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (!exists(i)) continue;
    const float value = values[i] * residual.factor + added[i];
    if (result.plain.data) result.plain.row(row_of(i))[column_of(i)] = value;
    if (result.staged.data) *result.staged.at(row_of(i), column_of(i)) = pack_halves(value, 0);
  }
}

int shared_bytes_of(const FewRowsTask& task) {
  return task.rings_offset() + few_warps * task.ring.warp_bytes();
}

}  // namespace

bool suits_few_rows(const Projections& projections, int rows, const Hardware& hardware) {
  if (rows > FewRowsProduct::most_rows || rows < FewRowsProduct::least_rows) return false;
  const FewRowsTask task({.rows = rows, .projections = projections}, hardware);
  // A longer product is bound by its weights in the tiled kernel too.
  return task.tiles <= few_warps && task.rings_offset() <= hardware.shared_bytes / 3 &&
         shared_bytes_of(task) + few_warps * sizeof(ScaleExchange) <= hardware.shared_bytes;
}

Launch launch_of(const FewRowsProduct& product, const Hardware& hardware) {
  const FewRowsTask task(product, hardware);
  Launch launch = make_launch("linear, few rows", few_rows_product, task, task.thread_blocks(),
                              few_warps * warp_lanes, shared_bytes_of(task));
  launch.weight_bytes = product.projections.bytes();
  return launch;
}

}  // namespace myna::cuda
