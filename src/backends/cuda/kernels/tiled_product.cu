// Products of several rows. A thread block multiplies 128 matrix rows by up to 128 input
// rows. Weights go from global memory through registers, where they are decoded, straight into the
// tensor cores, so they are never stored as F16.
//
// Two blocks share a multiprocessor. Of their warps some decode, or write results, while
// others keep the tensor cores busy. Where that leaves too few blocks, a cluster splits the columns
// and adds its parts, in a fixed order, through shared memory.
#include "backends/cuda/kernels/expression.cuh"
#include "backends/cuda/kernels/tiled.cuh"

namespace myna::cuda {
namespace {

MYNA_ANYWHERE constexpr int stages_for(int height) { return height == 16 ? 8 : 4; }

struct TiledTask {
  TiledProducts products;
  /// The shared expert's blocks fill the first lines of the grid, since they may take the longest.
  int shared_across = 0, shared_lines = 0;
  RingShape ring;  ///< For the lower heights, which are bound by reading the weights.
};

MYNA_ANYWHERE bool is_gated(const Projections& projections) {
  return projections.activated && projections.count == 2;
}

/// In a gated product each warpgroup takes one matrix.
MYNA_ANYWHERE int outputs_in_block(const Projections& projections) {
  return is_gated(projections) ? tile_width / 2 : tile_width;
}

MYNA_ANYWHERE int blocks_across(const Projections& projections, int output) {
  const int width = projections.items[output].matrix.rows;
  return divide_up(projections.outputs[output].staged.data ? round_up(width, block_columns) : width,
                   outputs_in_block(projections));
}

/// The padding spreads the lanes that write a column over the banks.
constexpr int result_stride = tile_width + 4;

/// The results take the place of the inputs, but not of the weights: a ring's barriers must stay.
MYNA_ANYWHERE constexpr int staging_bytes(int height) {
  return height * std::max(stages_for(height) * staged_row_bytes, result_stride * 4);
}

__device__ __forceinline__ void write_results(const Projections& projections, int output,
                                              const RowGroup& rows, int first,
                                              const float* results) {
  const Projection* items = projections.items + output;
  const bool gated = is_gated(projections);
  const int lanes = outputs_in_block(projections) / 4, rows_at_once = tiled_threads / lanes;
  const int offset = threadIdx.x % lanes * 4, column = first + offset, width = items->matrix.rows;
  const auto bias_of = [&](int part) {
    const float* bias = items[part].bias_of(rows.expert);
    return bias ? load_four(bias, column, width) : float4{};
  };
  const float4 biases[2] = {bias_of(0), gated ? bias_of(1) : float4{}};
  const auto total = [&](int row, int part) {
    const float* at = results + row * result_stride + part * tile_width / 2 + offset;
    if (gridDim.z == 1) return *reinterpret_cast<const float4*>(at) + biases[part];
    float4 sum = biases[part];
#pragma unroll 4
    for (int rank = 0; rank < gridDim.z; ++rank) sum = sum + load_from_block(at, rank);
    return sum;
  };

  // The loads of several residuals are in flight together.
  constexpr int together = 4;
  const Residual& residual = projections.residual;
  const int stride = rows_at_once * gridDim.z;
#pragma unroll 1
  for (int start = threadIdx.x / lanes * gridDim.z + blockIdx.z; start < rows.count;
       start += together * stride) {
    float4 added[together] = {};
#pragma unroll
    for (int i = 0; i < together; ++i) {
      const int row = start + i * stride;
      if (residual.rows.data && row < rows.count) {
        added[i] = load_four(residual.rows.row(rows.first + row), column, width);
      }
    }
#pragma unroll
    for (int i = 0; i < together; ++i) {
      const int row = start + i * stride;
      if (row >= rows.count) break;
      float4 values = total(row, 0);
      if (projections.activated) {
        values = activate(projections.activation, values, gated ? total(row, 1) : float4{});
      }
      store_four(projections.outputs[output], rows.first + row, column, width,
                 values * residual.factor + added[i]);
    }
  }
}

template <int height, int stages>
__device__ __forceinline__ void multiply_tile(const TiledTask& task) {
  const bool is_shared = blockIdx.y < task.shared_lines;
  const TiledProduct& product = is_shared ? task.products.shared : task.products.main;
  using Ring = InputRing<height, stages>;
  extern __shared__ __align__(16) std::byte shared[];
  __shared__ typename Ring::Barriers barriers;
  __shared__ ScaleExchange exchanges[tiled_warps];
  const Projections& projections = product.projections;

  // Neighbouring blocks share their weights, or for experts their inputs. Groups were sorted at
  // least two kernels ago.
  int down = blockIdx.x, across = product.groups ? blockIdx.x : blockIdx.y;
  if (is_shared) {
    const int index = blockIdx.y * gridDim.x + blockIdx.x;
    down = index / task.shared_across;
    across = index % task.shared_across;
  }
  RowGroup rows{0, down * height, 0};
  rows.count = min(height, product.rows - rows.first);
  if (product.groups) rows = product.groups[blockIdx.y - task.shared_lines];
  if (rows.count <= 0) return take_turn();
  int output = 0;
  while (across >= blocks_across(projections, output))
    across -= blocks_across(projections, output++);

  const int warp = uniform_warp_index();
  const bool gated = is_gated(projections);
  const Matrix& matrix = projections.items[output + (gated ? warp / 4 : 0)].matrix;
  const Encoding& encoding = matrix.encoding;
  const int first = across * outputs_in_block(projections);
  const int tile = min(first / tile_rows + (gated ? warp % 4 : warp), matrix.tiles() - 1);
  const int first_block = blockIdx.z * matrix.blocks() / gridDim.z;
  const int blocks = (blockIdx.z + 1) * matrix.blocks() / gridDim.z - first_block;
  std::byte* memory = align_for_swizzle(shared);
  TiledWeights<height> weights(
      task.ring, memory + staging_bytes(height) + warp * task.ring.warp_bytes(), encoding,
      matrix.tile(rows.expert, tile) + first_block * encoding.block_bytes, blocks);
  Ring ring(memory, barriers, product.x, rows, first_block, blocks);
  __syncthreads();

  take_turn();
  ring.start();
  float sums[height / 2] = {};
  with_encoding(encoding, [&](auto kind, const Encoding& known) {
#pragma unroll 1
    for (int block = 0; block < blocks; ++block) {
      weights.template read<decltype(kind)::codes>(
          known, blocks - block - 1, exchanges[warp], [&](int index, Quarter& quarter) {
            multiply_quarter<height>(sums, quarter, ring.acquire(block * 4 + index));
            ring.release(block * 4 + index);
          });
    }
  });

  __syncthreads();
  auto* results = reinterpret_cast<float*>(memory);
  float* own = results + lane_index() % 4 * 2 * result_stride + warp * tile_rows + lane_index() / 4;
  const float correction = encoding.correction();
#pragma unroll
  for (int i = 0; i < height / 2; ++i) {
    own[(i / 4 * 8 + i % 2) * result_stride + i % 4 / 2 * 8] = sums[i] * correction;
  }
  gridDim.z > 1 ? synchronize_cluster() : __syncthreads();
  write_results(projections, output, rows, first, results);
  // No block may leave while another still reads its memory.
  if (gridDim.z > 1) synchronize_cluster();
}

template <int height, int stages>
__global__ void __launch_bounds__(tiled_threads, height == 16 ? 3 : 2)
    tiled_product([[maybe_unused]] const __grid_constant__ TiledTask task) {
  if constexpr (height <= greatest_height) multiply_tile<height, stages>(task);
}

template <int height>
Launch launch_with_height(TiledTask task, dim3 grid, const Hardware& hardware) {
  constexpr int stages = stages_for(height), alignment = 1024;
  constexpr int input_bytes = staging_bytes(height) + alignment;
  constexpr int fixed_bytes = tiled_warps * sizeof(ScaleExchange) + 1536;
  const int room = hardware.shared_bytes / (height == 16 ? 3 : 2) - fixed_bytes - input_bytes;
  const TiledProduct& product = task.products.main;
  if (height < 128 && hardware.has_warpgroups) {
    task.ring = RingShape(hardware, task.products.largest_block(),
                          divide_up(product.projections.items[0].matrix.blocks(), grid.z),
                          room / tiled_warps);
  }
  Launch launch = make_launch(product.groups ? "experts, tiled" : "linear, tiled",
                              tiled_product<height, stages>, task, grid, tiled_threads,
                              input_bytes + tiled_warps * task.ring.warp_bytes());
  launch.cluster = dim3(1, 1, grid.z);
  if (!product.groups) launch.weight_bytes = product.projections.bytes();
  return launch;
}

}  // namespace

int tile_height(int rows, const Hardware& hardware) {
  return rows <= 16 ? 16 : rows <= 64 || !hardware.has_warpgroups ? 64 : 128;
}

Launch launch_of(const TiledProducts& products, const Hardware& hardware) {
  const TiledProduct& product = products.main;
  const Projections& projections = product.projections;
  int across = 0;
  for (int i = 0; i < projections.output_count(); ++i) across += blocks_across(projections, i);
  const int height = product.groups ? product.group_rows : tile_height(product.rows, hardware);
  TiledTask task{products};
  if (products.shared.rows > 0) {
    task.shared_across = blocks_across(products.shared.projections, 0);
    task.shared_lines =
        divide_up(divide_up(products.shared.rows, height) * task.shared_across, across);
  }
  dim3 grid(across, task.shared_lines + product.group_count);
  if (!product.groups) {
    grid = dim3(divide_up(product.rows, height), across);
    const int most_splits =
        std::min(hardware.has_warpgroups ? 8 : 1, projections.items[0].matrix.blocks());
    // A cluster must fit within one group of multiprocessors, so some places always stay empty.
    const int room = (height == 16 ? 250 : 150) * hardware.multiprocessors / 100;
    grid.z = std::clamp(room / static_cast<int>(grid.x * grid.y), 1, most_splits);
  }
  return height == 16   ? launch_with_height<16>(task, grid, hardware)
         : height == 64 ? launch_with_height<64>(task, grid, hardware)
                        : launch_with_height<128>(task, grid, hardware);
}

}  // namespace myna::cuda
