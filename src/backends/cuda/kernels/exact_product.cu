// Products in F32, with F32 matrices such as routers' or, where it is asked for, F16 ones. Lanes
// run along the columns, and a warp holds a square of results so that each load serves several of
// them.
#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/products.h"

namespace myna::cuda {
namespace {

constexpr int exact_warps = 8;

/// Four values of a matrix of `Codes::Halves`, from a multiple of four.
__device__ __forceinline__ float4 four_halves(const Matrix& matrix, int member, int row,
                                              int column) {
  const auto* words = reinterpret_cast<const uint32_t*>(matrix.tile(member, row / tile_rows)) +
                      column / 16 * (unit_bytes / 4) + (row % 8 * 4 + column % 8 / 2) * 4 +
                      column % 16 / 8 * 2 + row % tile_rows / 8;
  const uint32_t low = words[0], high = words[4];
  return {half_value(low), half_value(low >> 16), half_value(high), half_value(high >> 16)};
}

/// `squares` is the sum of those of the input's row.
__device__ __forceinline__ void store_exact(const ExactProduct& product, int expert, int row,
                                            int column, float value, float squares) {
  const Projection& projection = product.projections.items[blockIdx.z];
  if (row >= product.rows || column >= projection.matrix.rows) return;
  if (product.norm.enabled)
    value *= rsqrtf(__fdividef(squares, projection.matrix.columns) + product.norm.epsilon);
  if (projection.bias) value += projection.bias_of(expert)[column];
  const Residual& residual = product.projections.residual;
  value = value * residual.factor + (residual.rows.data ? residual.rows.row(row)[column] : 0);
  product.projections.outputs[blockIdx.z].plain.row(row)[column] = value;
}

/// The warps of a block share one square and divide its columns.
template <int side>
__global__ void __launch_bounds__(exact_warps* warp_lanes)
    exact_product(const __grid_constant__ ExactProduct product) {
  const Matrix& matrix = product.projections.items[blockIdx.z].matrix;
  const int first_row = blockIdx.x * side, first = blockIdx.y * side;
  const int width = matrix.columns, across = gridDim.y * side;
  if (matrix.floats && !product.choices.data && first < matrix.rows) {
    prefetch_floats(matrix.floats + int64_t{first} * width, width);
    prefetch_floats(product.norm.scale, width);
  }
  take_turn();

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
    const auto add_columns = [&](bool has_floats, auto load) {
#pragma unroll(side == 1 ? 4 : 1)
      for (int column = threadIdx.x * 4; column < width; column += exact_warps * warp_lanes * 4) {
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
          const int row = min(output + j, matrix.rows - 1);
          const float4 w = has_floats ? load(weights + int64_t{row} * width, column)
                                      : four_halves(matrix, static_cast<int>(expert), row, column);
#pragma unroll
          for (int i = 0; i < side; ++i) {
            sums[i][j] = fmaf(x[i].w, w.w,
                              fmaf(x[i].z, w.z, fmaf(x[i].y, w.y, fmaf(x[i].x, w.x, sums[i][j]))));
          }
        }
      }
    };
    if (matrix.floats && width % 4 == 0 && product.x.stride % 4 == 0 &&
        is_aligned(product.x.data) && is_aligned(product.norm.scale)) {
      add_columns(true, [](const float* row, int column) {
        return *reinterpret_cast<const float4*>(row + column);
      });
    } else {
      add_columns(matrix.floats,
                  [&](const float* row, int column) { return load_four(row, column, width); });
    }

    __syncthreads();
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const float sum = reduce_lanes(sums[i / (side + 1)][i % (side + 1)], Sum{});
      if (lane_index() == 0) of_warp[warp_index()][i] = sum;
    }
    __syncthreads();
    const auto total = [&](int index) {
      float sum = 0;
      for (const auto& sums_of_warp : of_warp) sum += sums_of_warp[index];
      return sum;
    };
    const int i = threadIdx.x / side, j = threadIdx.x % side;
    if (i < side)
      store_exact(product, static_cast<int>(expert), first_row + i, output + j,
                  total(i * (side + 1) + j), total(i * (side + 1) + side));
  }
}

/// sums [16, 8] += a [16, 8] * b [8, 8], from the leading 11 bits of each float.
__device__ __forceinline__ void multiply_leading([[maybe_unused]] float (&sums)[4],
                                                 [[maybe_unused]] float4 a,
                                                 [[maybe_unused]] float2 b) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, "
      "%9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(__float_as_uint(a.x)), "r"(__float_as_uint(a.y)), "r"(__float_as_uint(a.z)),
        "r"(__float_as_uint(a.w)), "r"(__float_as_uint(b.x)), "r"(__float_as_uint(b.y)));
#endif
}

/// With the products of each side's trailing bits too, which makes it nearly as exact as F32.
__device__ __forceinline__ void multiply_floats(float (&sums)[4], float4 a, float2 b) {
  const auto trailing = [](float x) {
    return x - __uint_as_float(__float_as_uint(x) & 0xffffe000U);
  };
  multiply_leading(sums, {trailing(a.x), trailing(a.y), trailing(a.z), trailing(a.w)}, b);
  multiply_leading(sums, a, {trailing(b.x), trailing(b.y)});
  multiply_leading(sums, a, b);
}

constexpr int square_side = 32, square_warps = 4;

/// For many aligned rows, whose width is a multiple of 16: a larger square on the tensor cores.
template <bool halves>
__global__ void __launch_bounds__(square_warps* warp_lanes, 4)
    exact_square(const __grid_constant__ ExactProduct product) {
  __shared__ float of_warp[square_warps][square_side][square_side + 1];
  const Matrix& matrix = product.projections.items[blockIdx.z].matrix;
  const int first = blockIdx.x * square_side, first_row = blockIdx.y * square_side,
            own = lane_index() / 4;
  take_turn();
  if (first >= matrix.rows) return;
  float sums[2][4][4] = {}, squares[4] = {};
#pragma unroll 1
  for (int column = warp_index() * 16 + lane_index() % 4 * 4; column < matrix.columns;
       column += square_warps * 16) {
    const auto four_at = [&](const float* row) {
      return *reinterpret_cast<const float4*>(row + column);
    };
    float4 x[4], w[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      x[i] = four_at(product.x.row(min(first_row + i * 8 + own, product.rows - 1)));
      const int row = min(first + i * 8 + own, matrix.rows - 1);
      w[i] = halves ? four_halves(matrix, 0, row, column)
                    : four_at(matrix.floats + int64_t{row} * matrix.columns);
    }
    const float4 scale = product.norm.scale ? four_at(product.norm.scale) : float4{1, 1, 1, 1};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      squares[i] += dot(x[i], x[i]);
      x[i] = x[i] * scale;
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float4 upper = x[i / 4 * 2], lower = x[i / 4 * 2 + 1], weights = w[i % 4];
      multiply_floats(sums[i / 4][i % 4], {upper.x, lower.x, upper.y, lower.y},
                      {weights.x, weights.y});
      multiply_floats(sums[i / 4][i % 4], {upper.z, lower.z, upper.w, lower.w},
                      {weights.z, weights.w});
    }
  }
#pragma unroll
  for (int i = 0; i < 32; ++i) {
    of_warp[warp_index()][i / 16 * 16 + i % 4 / 2 * 8 + own]
           [i % 16 / 4 * 8 + lane_index() % 4 * 2 + i % 2] = sums[i / 16][i % 16 / 4][i % 4];
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float sum = reduce_lanes<4>(squares[i], Sum{});
    if (lane_index() % 4 == 0) of_warp[warp_index()][i * 8 + own][square_side] = sum;
  }
  __syncthreads();
  for (int row = warp_index(); row < square_side; row += square_warps) {
    const auto total = [&](int j) {
      return (of_warp[0][row][j] + of_warp[1][row][j]) + (of_warp[2][row][j] + of_warp[3][row][j]);
    };
    store_exact(product, 0, first_row + row, first + lane_index(), total(lane_index()),
                total(square_side));
  }
}

}  // namespace

Launch launch_of(const ExactProduct& product, const Hardware& hardware) {
  int outputs = 0;
  for (int i = 0; i < product.projections.count; ++i) {
    outputs = std::max(outputs, product.projections.items[i].matrix.rows);
  }
  const int side = product.choices.data || product.rows <= 2 ? 1 : 4,
            count = product.projections.count;
  Launch launch = make_launch(
      "linear, exact", side == 1 ? exact_product<1> : exact_product<4>, product,
      dim3(divide_up(product.rows, side), std::min(divide_up(outputs, side), 32768), count),
      exact_warps * warp_lanes);
  if (product.choices.data) return launch;
  if (hardware.has_tf32 && product.rows > 128 && is_aligned(product.x) &&
      is_aligned(product.norm.scale) && product.projections.items[0].matrix.columns % 16 == 0) {
    launch = make_launch(
        "linear, exact",
        product.projections.items[0].matrix.floats ? exact_square<false> : exact_square<true>,
        product, dim3(divide_up(outputs, square_side), divide_up(product.rows, square_side), count),
        square_warps * warp_lanes);
  }
  launch.weight_bytes = product.projections.bytes();
  return launch;
}

}  // namespace myna::cuda
