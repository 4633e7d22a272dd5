// The experts of each row in two launches, each of which does the routing for itself.
#include "backends/cuda/kernels/router.cuh"
#include "backends/cuda/kernels/streamed.cuh"

namespace myna::cuda {
namespace {

using namespace streamed;

/// A row's routing in shared memory. An expert outside the stack becomes -1.
struct Choices {
  int* experts;
  float* shares;

  __device__ __forceinline__ Choices(const Routing& routing, std::byte* memory)
      : experts(reinterpret_cast<int*>(memory)),
        shares(reinterpret_cast<float*>(memory) + routing.used) {}

  __device__ __forceinline__ void find(const Routing& routing, int stack, int row,
                                       bool with_shares) const {
    if (routing.router.logits.data) {
      if (warp_index() == 0)
        route(routing.router, row, routing.used, experts, with_shares ? shares : nullptr);
    } else {
      for (int i = threadIdx.x; i < routing.used; i += threads) {
        const int64_t expert = routing.choices.row(row)[i];
        experts[i] = expert >= 0 && expert < stack ? static_cast<int>(expert) : -1;
        shares[i] = routing.shares.row(row)[i];
      }
    }
    __syncthreads();
  }
};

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
  const int tiles = min(layout.tiles, items->matrix.tiles() - first_tile);
  int expert = 0;
  Multiplier multiplier(layout, SideBySide{items, expert, first_tile}, tiles, shared);
  const Input input(layout, product.norm, stack.columns, shared);
  if (!is_routed) multiplier.start(early_requests);
  // The router's kernel comes between this one and whichever made the input.
  if (product.has_early_input) input.load_row(product.x.row(row), stack.columns);

  const Choices choices(product.routing, shared + layout.bytes);
  const int column = first_tile * tile_rows + threadIdx.x;
  const bool has_output = threadIdx.x < tiles * tile_rows && column < items->matrix.rows;
  const float* shares[2] = {multiplier.shares_of(0, threadIdx.x),
                            multiplier.shares_of(layout.parts - 1, threadIdx.x)};
  float* result = pinned(product.hidden.row(row) + choice * stack.rows + column);

  wait_for_previous_kernel();

  choices.find(product.routing, stack.count, row, false);
  if (is_routed) {
    expert = __shfl_sync(all_lanes, max(choices.experts[choice], 0), 0);
    multiplier.start(RingShape::most_stages);
  }
  // Any sooner, and the second half's weights would arrive before these.
  release_next_kernel();
  const auto bias_of = [&](int part) {
    return has_output && items[part].bias ? items[part].bias_of(expert)[column] : 0;
  };
  const float biases[2] = {bias_of(0), bias_of(1)};
  if (!product.has_early_input) {
    input.load_row(product.x.row(row), stack.columns);
    __syncthreads();
  }

  multiplier.multiply();
  __syncthreads();

  if (!has_output) return;
  const float factor = input.norm_factor();
  *result = activate(product.activation, multiplier.result(shares[0]) * factor + biases[0],
                     multiplier.result(shares[1]) * factor + biases[1]);
}

/// The chosen experts' matrices, and then the shared one's, each with an input of its own.
struct ChosenExperts {
  const StreamedMix& product;
  const int* experts;
  int first_tile;

  __device__ __forceinline__ bool is_routed(int part) const { return part < product.routing.used; }
  __device__ __forceinline__ int member(int part) const {
    return is_routed(part) ? max(experts[part], 0) : 0;
  }
  __device__ __forceinline__ const Projection& item(int part) const {
    return is_routed(part) ? product.routed : product.shared;
  }
  __device__ __forceinline__ const Matrix& matrix(int part) const { return item(part).matrix; }
  __device__ __forceinline__ const std::byte* data(int part) const {
    return matrix(part).tile(member(part), first_tile);
  }
  __device__ __forceinline__ int first_input(int part) const {
    return part * product.routed.matrix.blocks();
  }
};

__global__ void __launch_bounds__(threads, 2)
    streamed_mix(const __grid_constant__ Task<StreamedMix> task) {
  extern __shared__ __align__(16) std::byte shared[];
  const StreamedMix& product = task.product;
  const Layout& layout = task.layout;
  const Matrix& stack = product.routed.matrix;
  const int row = blockIdx.y, first_tile = blockIdx.x * layout.tiles;
  const int tiles = min(layout.tiles, stack.tiles() - first_tile);
  const Choices choices(product.routing, shared + layout.bytes);
  const ChosenExperts parts{product, choices.experts, first_tile};
  Multiplier multiplier(layout, parts, tiles, shared);
  choices.find(product.routing, stack.count, row, true);
  multiplier.start(RingShape::most_stages);
  const InputNorm none;
  const Input input(layout, none, 1, shared);

  // Sixteen lanes sum the parts of each output.
  constexpr int team = 16, teams = threads / team;
  const int first = first_tile * tile_rows, width = min(tiles * tile_rows, stack.rows - first);
  const float shared_share =
      product.shared_logit.data ? sigmoid(*product.shared_logit.row(row)) : 1;
  const auto added_at = [&](int i) {
    const Floats &residual = product.residual.rows, &apart = product.shared_result;
    if (i >= width) return 0.F;
    return (residual.data ? residual.row(row)[first + i] : 0) +
           (apart.data ? apart.row(row)[first + i] * shared_share * product.residual.factor : 0);
  };
  float added = added_at(threadIdx.x / team);

  take_turn();
  const float* hidden = product.hidden.row(row);
  const int halves = 2 * layout.blocks;
  const float inverse = __fdividef(1, halves);
  input.load(is_aligned(hidden) && (stack.columns | product.shared.matrix.columns) % 4 == 0,
             [&](int index) {
               const int part = min(static_cast<int>((index + 0.5F) * inverse), layout.parts - 1);
               const int column = (index - part * halves) * (block_columns / 2);
               return InputRun{hidden + part * stack.columns + column,
                               parts.matrix(part).columns - column};
             });
  __syncthreads();
  multiplier.multiply();

  __syncthreads();

#pragma unroll 1
  for (int i = threadIdx.x / team; i < tiles * tile_rows; added = added_at(i += teams)) {
    float sum = 0;
#pragma unroll 1
    for (int part = threadIdx.x % team; part < layout.parts && i < width; part += team) {
      const float* bias = parts.item(part).bias_of(parts.member(part));
      const float result =
          multiplier.result(multiplier.shares_of(part, i)) + (bias ? bias[first + i] : 0);
      if (!parts.is_routed(part)) {
        sum += result * shared_share;
      } else if (choices.experts[part] >= 0) {
        sum += result * choices.shares[part];
      }
    }
    sum = reduce_lanes<team>(sum, Sum{});
    if (threadIdx.x % team == 0 && i < width)
      product.output.row(row)[first + i] = sum * product.residual.factor + added;
  }
}

int largest_block(std::initializer_list<Projection> projections) {
  int bytes = 0;
  for (const Projection& item : projections)
    bytes = std::max(bytes, item.matrix.rows > 0 ? item.matrix.encoding.block_bytes : 0);
  return bytes;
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
       .tiles = tiles_to_fill(hardware, product.rows,
                              stack.bytes() * product.routing.used * product.arguments, most_tiles,
                              blocks_with),
       .blocks = stack.blocks(),
       .last_blocks = stack.blocks(),
       .input_blocks = stack.blocks(),
       .block_bytes = largest_block(
           {product.routed[0], product.routed[1], product.shared[0], product.shared[1]}),
       .norm = product.norm.scale != nullptr},
      hardware);
  return make_launch("experts, streamed hidden", streamed_hidden,
                     Task<StreamedHidden>{product, layout},
                     dim3(blocks_with(layout.tiles), product.rows), threads,
                     layout.bytes + product.routing.used * 8);
}

Launch launch_of(const StreamedMix& product, const Hardware& hardware) {
  const Matrix& stack = product.routed.matrix;
  const bool has_shared = product.shared.matrix.rows > 0;
  const int parts = product.routing.used + has_shared;
  const int last_blocks = (has_shared ? product.shared.matrix : stack).blocks();
  const auto blocks_with = [&](int tiles) { return divide_up(stack.tiles(), tiles); };
  const Layout layout({.parts = parts,
                       .tiles = tiles_to_fill(hardware, product.rows, stack.bytes() * parts,
                                              std::max(128 / parts, 1), blocks_with),
                       .blocks = stack.blocks(),
                       .last_blocks = last_blocks,
                       .input_blocks = (parts - 1) * stack.blocks() + last_blocks,
                       .block_bytes = largest_block({product.routed, product.shared}),
                       .norm = false},
                      hardware);
  return make_launch("experts, streamed mix", streamed_mix, Task<StreamedMix>{product, layout},
                     dim3(blocks_with(layout.tiles), product.rows), threads,
                     layout.bytes + product.routing.used * 8);
}

}  // namespace myna::cuda
