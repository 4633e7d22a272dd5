// Products with F32 matrices, such as routers'. Lanes run along the columns, and a warp holds a
// square of results so that each load serves several of them.
#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/products.h"

namespace myna::cuda {
namespace {

constexpr int exact_warps = 8;

/// With `split`, the warps of a block share one square and divide its columns. Otherwise they take
/// four squares down and two across.
template <int side, bool split>
__global__ void __launch_bounds__(exact_warps* warp_lanes)
    exact_product(const __grid_constant__ ExactProduct product) {
  const Projection& projection = product.projections.items[blockIdx.z];
  const Matrix& matrix = projection.matrix;
  const int first_row = (split ? blockIdx.x : blockIdx.x * 4 + warp_index() / 2) * side;
  const int first = (split ? blockIdx.y : blockIdx.y * 2 + warp_index() % 2) * side;
  const int width = matrix.columns, across = gridDim.y * side * (split ? 1 : 2);
  if (split && !product.choices.data && first < matrix.rows) {
    prefetch_floats(matrix.floats + int64_t{first} * width, width);
    prefetch_floats(product.norm.scale, width);
  }
  take_turn();
  if (blockIdx.x == 0 && blockIdx.z == 0) prefetch_share(product.ahead, blockIdx.y, gridDim.y);

  int64_t expert = 0;
  if (product.choices.data)
    expert = product.choices.row(first_row / product.used)[first_row % product.used];
  if (expert < 0 || expert >= matrix.count) expert = 0;
  const float* weights = matrix.floats + expert * matrix.rows * width;

  // The last column of sums holds each input's sum of squares.
  constexpr int count = side * (side + 1);
  __shared__ float of_warp[exact_warps][count];
  for (int output = first; output < matrix.rows; output += across) {
    float sums[side][side + 1] = {};
    const auto add_columns = [&](auto load) {
      const int team = split ? blockDim.x : warp_lanes;
#pragma unroll(side == 1 ? 4 : 1)
      for (int column = threadIdx.x % team * 4; column < width; column += team * 4) {
        float4 x[side];
#pragma unroll
        for (int i = 0; i < side; ++i) {
          const int row = min(first_row + i, product.rows - 1);
          x[i] = load(product.x.row(side == 1 ? row / product.rows_per_input : row), column);
        }
        if (product.norm.enabled) {
          const float4 scale =
              product.norm.scale ? load(product.norm.scale, column) : float4{1, 1, 1, 1};
#pragma unroll
          for (int i = 0; i < side; ++i) {
            sums[i][side] += dot(x[i], x[i]);
            x[i] = x[i] * scale;
          }
        }
#pragma unroll
        for (int j = 0; j < side; ++j) {
          const float4 w =
              load(weights + int64_t{min(output + j, matrix.rows - 1)} * width, column);
#pragma unroll
          for (int i = 0; i < side; ++i) {
            sums[i][j] = fmaf(x[i].w, w.w,
                              fmaf(x[i].z, w.z, fmaf(x[i].y, w.y, fmaf(x[i].x, w.x, sums[i][j]))));
          }
        }
      }
    };
    if (width % 4 == 0 && product.x.stride % 4 == 0 && is_aligned(product.x.data) &&
        is_aligned(product.norm.scale)) {
      add_columns([](const float* row, int column) {
        return *reinterpret_cast<const float4*>(row + column);
      });
    } else {
      add_columns([&](const float* row, int column) { return load_four(row, column, width); });
    }

    split ? __syncthreads() : __syncwarp();
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const float sum = reduce_lanes(sums[i / (side + 1)][i % (side + 1)], Sum{});
      if (lane_index() == 0) of_warp[warp_index()][i] = sum;
    }
    split ? __syncthreads() : __syncwarp();
    const auto total = [&](int index) {
      if (!split) return of_warp[warp_index()][index];
      float sum = 0;
      for (const auto& sums_of_warp : of_warp) sum += sums_of_warp[index];
      return sum;
    };
    for (int at = split ? threadIdx.x : lane_index(); at < side * side; at += warp_lanes) {
      const int i = at / side, row = first_row + i, column = output + at % side;
      if (row >= product.rows || column >= matrix.rows) continue;
      float value = total(i * (side + 1) + at % side);
      if (product.norm.enabled)
        value *= rsqrtf(total(i * (side + 1) + side) / width + product.norm.epsilon);
      if (projection.bias) value += projection.bias_of(static_cast<int>(expert))[column];
      const Residual& residual = product.projections.residual;
      if (residual.rows.data) value = value * residual.factor + residual.rows.row(row)[column];
      product.projections.outputs[blockIdx.z].plain.row(row)[column] = value;
    }
  }
}

}  // namespace

Launch launch_of(const ExactProduct& product, const Hardware&) {
  int outputs = 0;
  for (int i = 0; i < product.projections.count; ++i) {
    outputs = std::max(outputs, product.projections.items[i].matrix.rows);
  }
  const auto launch_with = [&](auto kernel, int down, int across) {
    const dim3 grid(divide_up(product.rows, down), std::min(divide_up(outputs, across), 32768),
                    product.projections.count);
    return make_launch("linear, exact", kernel, product, grid, exact_warps * warp_lanes);
  };
  Launch launch = product.choices.data || product.rows <= 2
                      ? launch_with(exact_product<1, true>, 1, 1)
                  : product.rows <= 128 ? launch_with(exact_product<4, true>, 4, 4)
                                        : launch_with(exact_product<8, false>, 32, 16);
  if (!product.choices.data) launch.weights = product.projections.regions();
  launch.idle_bytes = tuning("ROUTER_MB", 0) << 20;
  return launch;
}

}  // namespace myna::cuda
