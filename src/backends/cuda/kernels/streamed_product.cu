// Dense products of one row, with the norm before and the bias, activation and residual after.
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

  // Each output has its own run of thread blocks. The rows of a batch share weights through L2.
  const int row = blockIdx.x;
  int output = 0, first_tile = blockIdx.y * layout.tiles;
  while (first_tile >= projections.items[output].matrix.tiles()) {
    first_tile -= round_up(projections.items[output++].matrix.tiles(), layout.tiles);
  }
  const Projection* items = projections.items + output;
  const Matrix& shape = items->matrix;
  const int tiles = min(layout.tiles, shape.tiles() - first_tile), member = 0;
  Multiplier multiplier(layout, SideBySide{items, member, first_tile}, tiles, shared);
  multiplier.start(early_requests);
  const Input input(layout, product.norm, shape.columns, shared);
  const int column = first_tile * tile_rows + threadIdx.x;
  const bool has_output = threadIdx.x < tiles * tile_rows && column < shape.rows;
  const Projection& second = items[layout.parts - 1];
  const float biases[2] = {has_output && items->bias ? items->bias[column] : 0,
                           has_output && second.bias ? second.bias[column] : 0};
  const float* shares[2] = {multiplier.shares_of(0, threadIdx.x),
                            multiplier.shares_of(layout.parts - 1, threadIdx.x)};
  const float *x = pinned(product.x.row(row)),
              *residuals = pinned(projections.residual.rows.row(row) + column);
  float* result = pinned(projections.outputs[output].plain.row(row) + column);

  take_turn();
  const float residual = has_output && projections.residual.rows.data ? *residuals : 0;
  input.load_row(x, shape.columns);
  __syncthreads();
  multiplier.multiply();
  __syncthreads();
  if (has_output) {
    const float factor = input.norm_factor();
    float value = multiplier.result(shares[0]) * factor + biases[0];
    if (projections.activated)
      value = activate(projections.activation, value,
                       multiplier.result(shares[1]) * factor + biases[1]);
    *result = value * projections.residual.factor + residual;
  }
}

}  // namespace

Launch launch_of(const StreamedProduct& product, const Hardware& hardware) {
  const Projections& projections = product.projections;
  const auto blocks_with = [&](int tiles) {
    int blocks = 0;
    for (int i = 0; i < projections.output_count(); ++i)
      blocks += divide_up(projections.items[i].matrix.tiles(), tiles);
    return blocks;
  };
  const int blocks = projections.items[0].matrix.blocks();
  const Layout layout(
      {.parts = projections.activated ? projections.count : 1,
       .tiles = tiles_to_fill(hardware, product.rows, projections.bytes(), most_tiles, blocks_with),
       .blocks = blocks,
       .last_blocks = blocks,
       .input_blocks = blocks,
       .block_bytes = projections.largest_block(),
       .norm = product.norm.scale != nullptr},
      hardware);
  Launch launch =
      make_launch("linear, streamed", streamed_product, Task<StreamedProduct>{product, layout},
                  dim3(product.rows, blocks_with(layout.tiles)), threads, layout.bytes);
  launch.weight_bytes = projections.bytes();

  return launch;
}

}  // namespace myna::cuda
