// The products of prompts on Hopper, for the usual shapes and encodings. A thread block stays on
// its multiprocessor, and goes through patches of 256 matrix rows by 128 input rows.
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
  const TiledProduct& product = task.product;
#pragma unroll 1
  for (int index = blockIdx.x; index < task.down * task.across; index += gridDim.x) {
    Patch patch{{0, index % task.down * large_height}, 0, index / task.down};
    patch.rows.count = min(large_height, product.rows - patch.rows.first);
    if (product.groups) patch = {product.groups[index / task.across], 0, index % task.across};
    if (patch.rows.count == 0) return;
    while (patch.across >= patches_across(product.projections, patch.output))
      patch.across -= patches_across(product.projections, patch.output++);
    use(patch);
  }
}

__device__ __forceinline__ void request_weights(const LargeTask& task, LargeBarriers& barriers,
                                                std::byte* stages) {
  const Projections& projections = task.product.projections;
  const int own = lane_index() % large_tiles;
  int count = 0;
  for_each_patch(task, [&](const Patch& patch) {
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
  const Staged& x = task.product.x;
  unsigned count = 0;
  for_each_patch(task, [&](const Patch& patch) {
    const int bytes = round_up(patch.rows.count, 8) * large_row_bytes;
    const uint16_t* source = x.data + int64_t{patch.rows.first} * 64;
#pragma unroll 1
    for (int left = 4 * task.product.projections.items[0].matrix.blocks(); left > 0;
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

LargeTask large_task(const TiledProduct& product) {
  LargeTask task{product,
                 product.groups ? product.group_count : divide_up(product.rows, large_height), 0,
                 product.projections.largest_block()};
  for (int i = 0; i < product.projections.output_count(); ++i)
    task.across += patches_across(product.projections, i);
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

}  // namespace

bool suits_large_product(const TiledProduct& product, const Hardware& hardware) {
  const Projections& projections = product.projections;
  const LargeTask task = large_task(product);
  for (int i = 0; i < projections.count; ++i) {
    const Matrix& matrix = projections.items[i].matrix;
    if (matrix.encoding.usual == Usual::No || matrix.rows % (2 * tile_rows) != 0 ||
        (!projections.activated && projections.outputs[i].staged.data))
      return false;
  }
  // With much under two patches each, nothing hides a block's start and end.
  return hardware.has_warpgroups &&
         (product.groups ? product.group_rows == large_height : product.rows > large_height / 2) &&
         task.down * task.across * 10 >= hardware.multiprocessors * 17 &&
         large_shared_bytes(task) + 256 <= hardware.shared_bytes &&
         is_aligned(projections.residual.rows) &&
         (!projections.activated || is_usual_gated_pair(projections));
}

Launch launch_of(const LargeProduct& large, const Hardware& hardware) {
  const LargeTask task = large_task(large.product);
  Launch launch =
      make_launch(task.product.groups ? "experts, large" : "linear, large", large_product, task,
                  std::min(hardware.multiprocessors, task.down * task.across), large_threads,
                  large_shared_bytes(task));
  if (!task.product.groups) launch.weight_bytes = task.product.projections.bytes();
  return launch;
}

}  // namespace myna::cuda
