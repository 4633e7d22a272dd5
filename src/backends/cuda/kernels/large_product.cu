// The products of prompts on Hopper, for the usual shapes of quantized matrices. A thread block
// stays on its multiprocessor, and goes through patches of 256 matrix rows by 128 input rows.
//
// One warp requests weights and another inputs, running ahead into the next patch. Each of the
// eight others has two tiles, of one matrix or of a gated pair, and decodes the second while the
// tensor cores multiply the first. The two warpgroups fill each other's pauses.
#include "backends/cuda/kernels/large_warp.cuh"

namespace myna::cuda {
namespace {

#ifdef MYNA_WARPGROUPS

/// Patches that run at the same time share their weights or, for experts, their inputs.
template <class Use>
__device__ __forceinline__ void for_each_patch(const LargeTask& task, Use use) {
#pragma unroll 1
  for (int index = blockIdx.x; index < task.patches(); index += gridDim.x) {
    const int own = index - task.shared_patches;
    const TiledProduct& product = own < 0 ? task.products.shared : task.products.main;
    Patch patch{.product = &product};
    if (product.groups) {
      patch.rows = product.groups[own / task.across];
      patch.across = own % task.across;
    } else {
      patch.rows.first = (own < 0 ? index / task.shared_across : own % task.down) * large_height;
      patch.rows.count = min(large_height, product.rows - patch.rows.first);
      patch.across = own < 0 ? index % task.shared_across : own / task.down;
    }
    if (patch.rows.count == 0) return;
    while (patch.across >= patches_across(product.projections, patch.output))
      patch.across -= patches_across(product.projections, patch.output++);
    use(patch);
  }
}

__device__ __forceinline__ void request_weights(const LargeTask& task, LargeBarriers& barriers,
                                                std::byte* stages) {
  const int own = lane_index() % large_tiles;
  int count = 0;
  for_each_patch(task, [&](const Patch& patch) {
    const Projections& projections = patch.product->projections;
    const Matrix& matrix = projections.items[projections.activated ? own % 2 : patch.output].matrix;
    const int tile = projections.activated ? patch.across * large_warps + own / 2
                                           : patch.across * large_tiles + own;
    const int bytes = matrix.encoding.block_bytes;
    const std::byte* source = matrix.tile(patch.rows.expert, min(tile, matrix.tiles() - 1));
#pragma unroll 1
    for (int block = 0; block < matrix.blocks(); ++block, ++count, source += bytes) {
      PhaseBarrier& filled = barriers.weights_filled[count % 2];
      barriers.weights_emptied[count % 2].wait(count / 2 + 1);
      if (lane_index() == 0) filled.arrive_and_expect(large_tiles * bytes);
      __syncwarp();
      if (lane_index() == own)
        filled.copy(stages + (count % 2 * large_tiles + own) * task.block_bytes, source, bytes);
    }
  });
}

__device__ __forceinline__ void request_inputs(const LargeTask& task, LargeBarriers& barriers,
                                               LargeMemory& memory) {
  unsigned count = 0;
  for_each_patch(task, [&](const Patch& patch) {
    const Staged& x = patch.product->x;
    const int bytes = round_up(patch.rows.count, 8) * large_row_bytes;
    const uint16_t* source = x.data + int64_t{patch.rows.first} * 64;
#pragma unroll 1
    for (int left = 4 * patch.product->projections.items[0].matrix.blocks(); left > 0;
         --left, ++count, source += x.rows * 64) {
      barriers.inputs_emptied[count % 4].wait(count / 4 + 1);
      if (!is_elected()) continue;
      barriers.inputs_filled[count % 4].arrive_and_expect(bytes);
      barriers.inputs_filled[count % 4].copy(memory.inputs[count % 4], source, bytes);
    }
  });
}

#endif

__global__ void __launch_bounds__(large_threads, 1)
    large_product([[maybe_unused]] const __grid_constant__ LargeTask task) {
#ifdef MYNA_WARPGROUPS
  extern __shared__ __align__(16) std::byte shared[];
  __shared__ LargeBarriers barriers;
  auto& memory = *reinterpret_cast<LargeMemory*>(align_for_swizzle(shared));
  if (threadIdx.x < 4) {
    barriers.inputs_filled[threadIdx.x].initialize(1);
    barriers.inputs_emptied[threadIdx.x].initialize(large_warps);
    if (threadIdx.x < 2)
      barriers.weights_filled[threadIdx.x].initialize(1),
          barriers.weights_emptied[threadIdx.x].initialize(large_warps);
    publish_shared_memory();
  }
  __syncthreads();
  take_turn();
  const int warp = uniform_warp_index();
  if (warp >= large_warps) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (warp == large_warps)
      request_weights(task, barriers, reinterpret_cast<std::byte*>(&memory + 1));
    if (warp == large_warps + 1) request_inputs(task, barriers, memory);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    LargeWarp own(task, barriers, memory, warp);
    for_each_patch(
        task, [&](const Patch& patch) __attribute__((always_inline)) { own.run(patch); });
  }
#endif
}

LargeTask large_task(const TiledProducts& products) {
  const TiledProduct& product = products.main;
  LargeTask task{
      .products = products,
      .down = product.groups ? product.group_count : divide_up(product.rows, large_height),
      .block_bytes = products.largest_block()};
  for (int i = 0; i < product.projections.output_count(); ++i)
    task.across += patches_across(product.projections, i);
  if (products.shared.rows > 0) {
    task.shared_across = patches_across(products.shared.projections, 0);
    task.shared_patches = divide_up(products.shared.rows, large_height) * task.shared_across;
  }
  return task;
}

int large_shared_bytes(const LargeTask& task) {
  return 1024 + sizeof(LargeMemory) + 2 * large_tiles * task.block_bytes;
}

bool is_usual_gated_pair(const Projections& projections) {
  const Activation& activation = projections.activation;
  Encoding second = projections.items[1].matrix.encoding;
  second.boost = projections.items[0].matrix.encoding.boost;
  return projections.count == 2 && projections.items[0].matrix.encoding == second &&
         activation.second == Activation::Second::Multiplies &&
         (activation.kind == Activation::Kind::Silu ||
          activation.kind == Activation::Kind::GeluTanh) &&
         projections.outputs[0].staged.data &&
         projections.items[0].matrix.rows % block_columns == 0;
}

bool has_usual_shapes(const Projections& projections) {
  for (int i = 0; i < projections.count; ++i) {
    const Matrix& matrix = projections.items[i].matrix;
    if (matrix.encoding.codes == Codes::Halves || matrix.rows % (2 * tile_rows) != 0 ||
        (!projections.activated && projections.outputs[i].staged.data))
      return false;
  }
  return is_aligned(projections.residual.rows) &&
         (!projections.activated || is_usual_gated_pair(projections));
}

}  // namespace

bool suits_large_product(const TiledProducts& products, const Hardware& hardware) {
  const TiledProduct& product = products.main;
  const LargeTask task = large_task(products);
  // With much under two patches each, nothing hides a block's start and end.
  return hardware.has_warpgroups &&
         (product.groups ? product.group_rows == large_height : product.rows > large_height / 2) &&
         task.patches() * 10 >= hardware.multiprocessors * 17 &&
         large_shared_bytes(task) + 256 <= hardware.shared_bytes &&
         has_usual_shapes(product.projections) && has_usual_shapes(products.shared.projections);
}

Launch launch_of(const LargeProduct& large, const Hardware& hardware) {
  const TiledProduct& product = large.products.main;
  const LargeTask task = large_task(large.products);
  Launch launch = make_launch(product.groups ? "experts, large" : "linear, large", large_product,
                              task, std::min(hardware.multiprocessors, task.patches()),
                              large_threads, large_shared_bytes(task));
  if (!product.groups) launch.weight_bytes = product.projections.bytes();
  return launch;
}

}  // namespace myna::cuda
