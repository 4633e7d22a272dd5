// The experts of a few rows in two launches, each of which does the routing for itself.
#include "backends/cuda/kernels/router.cuh"
#include "backends/cuda/kernels/streamed.cuh"

namespace myna::cuda {
namespace {

using namespace streamed;

/// A row's routing in shared memory, after the parts. An expert outside the stack becomes -1.
struct Choices {
  int* experts;
  float* shares;
};

__device__ __forceinline__ Choices choose(const Routing& routing, int stack, int row,
                                          void* memory) {
  const Choices choices{static_cast<int*>(memory), static_cast<float*>(memory) + routing.used};
  if (routing.router.logits.data) {
    route(routing.router, row, routing.used, choices.experts, choices.shares);
  } else {
    for (int i = threadIdx.x; i < routing.used; i += threads) {
      const int64_t expert = routing.choices.row(row)[i];
      choices.experts[i] = expert >= 0 && expert < stack ? static_cast<int>(expert) : -1;
      choices.shares[i] = routing.shares.row(row)[i];
    }
  }
  __syncthreads();
  return choices;
}

__global__ void __launch_bounds__(threads, 2)
    streamed_hidden(const __grid_constant__ Task<StreamedHidden> task) {
  extern __shared__ __align__(16) std::byte shared[];
  const StreamedHidden& product = task.product;
  const Layout& layout = task.layout;
  const Matrix& stack = product.routed[0].matrix;
  const int row = blockIdx.y, blocks_for_choice = divide_up(stack.tiles(), layout.tiles);
  const int choice = min(blockIdx.x / blocks_for_choice, product.routing.used);
  const bool is_routed = choice < product.routing.used;
  const Projection* items = is_routed ? product.routed : product.shared;
  const int first_tile = (blockIdx.x - choice * blocks_for_choice) * layout.tiles;
  const Work work{.parts = product.arguments,
                  .tiles = min(layout.tiles, items->matrix.tiles() - first_tile),
                  .blocks = stack.blocks(),
                  .last_blocks = stack.blocks(),
                  .rows = 1,
                  .input_per_part = false};
  Multiplier multiplier(layout, work, shared);
  multiplier.load_norm(product.norm, stack.columns);
  prefetch_floats(product.routing.router.bias, product.routing.router.experts);

  take_turn();
  const Choices choices =
      choose(product.routing, stack.count, row, multiplier.parts() + work.parts);
  const int expert = is_routed ? max(choices.experts[choice], 0) : 0;
  if (threadIdx.x < work.parts) {
    const Matrix& matrix = items[threadIdx.x].matrix;
    multiplier.parts()[threadIdx.x] = {matrix.tile(expert, first_tile), matrix.encoding};
  }
  __syncthreads();
  multiplier.start();
  multiplier.load_inputs({product.x.row(row), 0}, 0, 1, stack.columns, stack.columns, product.norm);
  __syncthreads();
  multiplier.multiply();
  __syncthreads();

  const int first = first_tile * tile_rows;
  for (int i = threadIdx.x; i < min(work.tiles * tile_rows, items->matrix.rows - first);
       i += threads) {
    const auto result = [&](int part) {
      const float* bias = items[part].bias_of(expert);
      return multiplier.result(part, i, 0) + (bias ? bias[first + i] : 0);
    };
    product.hidden.row(row)[choice * stack.rows + first + i] =
        activate(product.activation, result(0), work.parts > 1 ? result(1) : 0);
  }
}

__global__ void __launch_bounds__(threads, 2)
    streamed_mix(const __grid_constant__ Task<StreamedMix> task) {
  extern __shared__ __align__(16) std::byte shared[];
  const StreamedMix& product = task.product;
  const Layout& layout = task.layout;
  const Matrix& stack = product.routed.matrix;
  const int row = blockIdx.y, used = product.routing.used, first_tile = blockIdx.x * layout.tiles;
  const bool has_shared = product.shared.matrix.rows > 0;
  const Matrix& last = has_shared ? product.shared.matrix : stack;
  const Work work{.parts = used + has_shared,
                  .tiles = min(layout.tiles, stack.tiles() - first_tile),
                  .blocks = stack.blocks(),
                  .last_blocks = last.blocks(),
                  .rows = 1,
                  .input_per_part = true};
  Multiplier multiplier(layout, work, shared);
  const Choices choices =
      choose(product.routing, stack.count, row, multiplier.parts() + work.parts);
  for (int i = threadIdx.x; i < work.parts; i += threads) {
    const Matrix& matrix = i < used ? stack : last;
    multiplier.parts()[i] = {matrix.tile(i < used ? max(choices.experts[i], 0) : 0, first_tile),
                             matrix.encoding};
  }
  const float shared_share =
      product.shared_logit.data ? sigmoid(*product.shared_logit.row(row)) : 1;
  const int first = first_tile * tile_rows, width = min(work.tiles * tile_rows, stack.rows - first);
  const bool adds = product.residual.rows.data && threadIdx.x < width;
  const float residual = adds ? product.residual.rows.row(row)[first + threadIdx.x] : 0;
  __syncthreads();
  multiplier.start();

  take_turn();
  for (int part = 0; part < work.parts; part += warps) {
    const int count = min(warps, work.parts - part);
    multiplier.load_inputs({product.hidden.row(row) + part * stack.columns, stack.columns}, part,
                           count, stack.columns,
                           part + count == work.parts ? last.columns : stack.columns, {});
  }
  __syncthreads();
  multiplier.multiply();
  if (row == 0) prefetch_share(product.ahead, blockIdx.x, gridDim.x);
  __syncthreads();

  if (threadIdx.x >= width) return;
  float sum = 0;
#pragma unroll 3
  for (int part = 0; part < work.parts; ++part) {
    const int expert = part < used ? choices.experts[part] : 0;
    const float* bias = (part < used ? product.routed : product.shared).bias_of(max(expert, 0));
    const float result =
        multiplier.result(part, threadIdx.x, 0) + (bias ? bias[first + threadIdx.x] : 0);
    if (expert >= 0) sum += result * (part < used ? choices.shares[part] : shared_share);
  }
  product.output.row(row)[first + threadIdx.x] = sum * product.residual.factor + residual;
}

int resident_blocks(const Hardware& hardware, int rows) {
  return rows == 1 ? hardware.multiprocessors : 2 * hardware.multiprocessors / rows;
}

}  // namespace

Launch launch_of(const StreamedHidden& product, const Hardware& hardware) {
  const Matrix& stack = product.routed[0].matrix;
  const auto blocks_with = [&](int tiles) {
    return product.routing.used * divide_up(stack.tiles(), tiles) +
           divide_up(product.shared[0].matrix.tiles(), tiles);
  };
  const Layout layout(
      {.parts = product.arguments,
       .tiles = tiles_to_fill(resident_blocks(hardware, product.rows), 32, blocks_with),
       .rows = 1,
       .inputs = 1,
       .columns = stack.columns,
       .norm = product.norm.scale != nullptr});
  return make_launch("experts, streamed hidden", streamed_hidden,
                     Task<StreamedHidden>{product, layout},
                     dim3(blocks_with(layout.tiles), product.rows), threads,
                     layout.bytes + product.routing.used * 8);
}

Launch launch_of(const StreamedMix& product, const Hardware& hardware) {
  const Matrix& stack = product.routed.matrix;
  const int parts = product.routing.used + (product.shared.matrix.rows > 0);
  const auto blocks_with = [&](int tiles) { return divide_up(stack.tiles(), tiles); };
  // The last step has a thread for each output.
  const int most_tiles = std::clamp(256 / parts, 1, threads / tile_rows);
  const Layout layout(
      {.parts = parts,
       .tiles = tiles_to_fill(resident_blocks(hardware, product.rows), most_tiles, blocks_with),
       .rows = 1,
       .inputs = parts,
       .columns = std::max(stack.columns, product.shared.matrix.columns),
       .norm = false});
  Launch launch =
      make_launch("experts, streamed mix", streamed_mix, Task<StreamedMix>{product, layout},
                  dim3(blocks_with(layout.tiles), product.rows), threads,
                  layout.bytes + product.routing.used * 8);
  launch.fetches_ahead = true;
  return launch;
}

}  // namespace myna::cuda
