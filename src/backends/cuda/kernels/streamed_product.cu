// Dense products of a few rows, with the norm before and the bias, activation and residual after.
#include "backends/cuda/kernels/expression.cuh"
#include "backends/cuda/kernels/streamed.cuh"

namespace myna::cuda {
namespace {

using namespace streamed;

__global__ void __launch_bounds__(threads, 2)
    streamed_product(const __grid_constant__ Task<StreamedProduct> task) {
  extern __shared__ __align__(16) std::byte shared[];
  const StreamedProduct& product = task.product;
  const Projections& projections = product.projections;
  const Layout& layout = task.layout;

  // Each output has its own run of thread blocks.
  int output = 0, first_tile = blockIdx.x * layout.tiles;
  while (first_tile >= projections.items[output].matrix.tiles()) {
    first_tile -= round_up(projections.items[output++].matrix.tiles(), layout.tiles);
  }
  const Projection* items = projections.items + output;
  const Matrix& shape = items->matrix;
  const int first_row = blockIdx.y * layout.rows;
  const Work work{.parts = projections.activated ? projections.count : 1,
                  .tiles = min(layout.tiles, shape.tiles() - first_tile),
                  .blocks = shape.blocks(),
                  .last_blocks = shape.blocks(),
                  .rows = min(layout.rows, product.rows - first_row),
                  .input_per_part = false};
  Multiplier multiplier(layout, work, shared);
  if (threadIdx.x < work.parts) {
    const Matrix& matrix = items[threadIdx.x].matrix;
    multiplier.parts()[threadIdx.x] = {matrix.tile(0, first_tile), matrix.encoding};
  }
  multiplier.load_norm(product.norm, shape.columns);
  __syncthreads();
  multiplier.start();
  const int first = first_tile * tile_rows, width = min(work.tiles * tile_rows, shape.rows - first);
  if (items->bias) prefetch_floats(items->bias + first, width);

  wait_for_previous_kernel();
  if (!layout.knobs.late_release) release_next_kernel();
  const auto residual_of = [&](int i) {
    const Floats& rows = projections.residual.rows;
    return rows.data && i < work.rows * width ? rows.row(first_row + i / width)[first + i % width]
                                              : 0;
  };
  const float early_residual = residual_of(threadIdx.x);
  multiplier.load_inputs({product.x.row(first_row), product.x.stride}, 0, work.rows, shape.columns,
                         shape.columns, product.norm);
  __syncthreads();
  multiplier.multiply();
  if (layout.knobs.late_release) release_next_kernel();
  if (blockIdx.y == 0) prefetch_share(product.ahead, blockIdx.x, gridDim.x);
  __syncthreads();

  for (int i = threadIdx.x; i < work.rows * width; i += threads) {
    const int row = i / width, column = i % width;
    const auto result = [&](int part) {
      const float* bias = items[part].bias;
      return multiplier.result(part, column, row) + (bias ? bias[first + column] : 0);
    };
    float value = result(0);
    if (projections.activated) {
      value = activate(projections.activation, value, work.parts > 1 ? result(1) : 0);
    }
    projections.outputs[output].plain.row(first_row + row)[first + column] =
        value * projections.residual.factor + (i < threads ? early_residual : residual_of(i));
  }
}

}  // namespace

Launch launch_of(const StreamedProduct& product, const Hardware& hardware) {
  const Projections& projections = product.projections;
  const auto blocks_with = [&](int tiles) {
    int blocks = 0;
    for (int i = 0; i < projections.output_count(); ++i) {
      blocks += divide_up(projections.items[i].matrix.tiles(), tiles);
    }
    return blocks;
  };
  const auto layout_for = [&](int rows) {
    const int groups = divide_up(product.rows, rows);
    const int resident = hardware.multiprocessors * (groups > 1 ? 2 : tuning("RESIDENT", 1));
    return Layout({.parts = projections.activated ? projections.count : 1,
                   .tiles = tiles_to_fill(resident / groups, 128 / rows, blocks_with),
                   .rows = rows,
                   .inputs = rows,
                   .columns = projections.items[0].matrix.columns,
                   .norm = product.norm.scale != nullptr});
  };
  int rows = std::min(product.rows, most_rows);
  while (rows > 1 && layout_for(rows).bytes + 1024 > hardware.shared_bytes) rows = (rows + 1) / 2;
  const Layout layout = layout_for(rows);
  Launch launch = make_launch(
      "linear, streamed", streamed_product, Task<StreamedProduct>{product, layout},
      dim3(blocks_with(layout.tiles), divide_up(product.rows, rows)), threads, layout.bytes);
  launch.weights = projections.items[0].matrix.region();
  launch.fetches_ahead = true;
  return launch;
}

}  // namespace myna::cuda
