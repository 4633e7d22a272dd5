// What surrounds the tiled products: routing, sorting by expert, staging inputs, mixing results.
#include "backends/cuda/kernels/router.cuh"

namespace myna::cuda {
namespace {

__global__ void route_rows(const __grid_constant__ Route task) {
  take_turn();
  const int first = blockIdx.x * task.used;
  route(task.router, blockIdx.x, task.used, task.choices + first, task.shares + first);
}

/// The order within an expert varies from run to run, which changes no result: each row of a
/// product is computed by itself.
__global__ void sort_choices(const __grid_constant__ SortChoices task) {
  extern __shared__ int next_place[];
  const auto for_each_pair = [&](auto use) {
#pragma unroll 4
    for (int pair = threadIdx.x; pair < task.rows * task.used; pair += blockDim.x) {
      const int64_t expert = task.choices.row(pair / task.used)[pair % task.used];
      use(pair, expert >= 0 && expert < task.experts ? next_place + expert : nullptr);
    }
  };
  for (int i = threadIdx.x; i < task.experts; i += blockDim.x) next_place[i] = 0;
  __syncthreads();
  take_turn();
  for_each_pair([](int, int* count) { count&& atomicAdd(count, 1); });
  __syncthreads();

  if (warp_index() == 0) {
    const auto total_before = [](int own, int& running) {
      int sum = own;
      for (int distance = 1; distance < warp_lanes; distance *= 2) {
        const int lower = __shfl_up_sync(all_lanes, sum, distance);
        if (lane_index() >= distance) sum += lower;
      }
      const int before = running + sum - own;
      running += __shfl_sync(all_lanes, sum, warp_lanes - 1);
      return before;
    };
    int rows = 0, groups = 0;
    for (int expert = lane_index(); expert < round_up(task.experts, warp_lanes);
         expert += warp_lanes) {
      const int count = expert < task.experts ? next_place[expert] : 0;
      const int first = total_before(round_up(count, 8), rows);
      int group = total_before(divide_up(count, task.group_rows), groups);
      if (count > 0) next_place[expert] = first;
      for (int done = 0; done < count; done += task.group_rows) {
        task.groups[group++] = {expert, first + done, min(task.group_rows, count - done)};
      }
    }
    for (int i = groups + lane_index(); i < task.group_count; i += warp_lanes) task.groups[i] = {};
  }
  __syncthreads();
  for_each_pair([&](int pair, int* next) { task.places[pair] = next ? atomicAdd(next, 1) : -1; });
}

struct Eight {
  float4 low, high;

  /// Zeros from `width` on.
  static __device__ __forceinline__ Eight load(const float* row, int column, int width) {
    if (column + 8 > width || !is_aligned(row))
      return {load_four(row, column, width), load_four(row, column + 4, width)};
    return {*reinterpret_cast<const float4*>(row + column),
            *reinterpret_cast<const float4*>(row + column + 4)};
  }
};

/// A thread keeps its first eight values between the norm's two passes; most have no others.
__global__ void stage_rows(const __grid_constant__ StageRows task) {
  const float* x = task.x.row(blockIdx.x);
  const int first = threadIdx.x * 8, stride = blockDim.x * 8;
  const auto scales_at = [&](int column) {
    return task.norm.scale ? Eight::load(task.norm.scale, column, task.width)
                           : Eight{{1, 1, 1, 1}, {1, 1, 1, 1}};
  };
  Eight scales = scales_at(first);
  take_turn();
  Eight values = Eight::load(x, first, task.width);
  float factor = 1;
  if (task.norm.enabled) {
    float squares = dot(values.low, values.low) + dot(values.high, values.high);
#pragma unroll 1
    for (int column = first + stride; column < task.width; column += stride) {
      const Eight more = Eight::load(x, column, task.width);
      squares += dot(more.low, more.low) + dot(more.high, more.high);
    }
    factor = rsqrtf(__fdividef(block_sum(squares), task.width) + task.norm.epsilon);
  }
#pragma unroll 1
  for (int column = first; column < round_up(task.width, block_columns); column += stride) {
    if (column != first) values = Eight::load(x, column, task.width), scales = scales_at(column);
    const uint2 low = pack_halves(values.low * factor * scales.low),
                high = pack_halves(values.high * factor * scales.high);
    const uint4 eight{low.x, low.y, high.x, high.y};
    if (task.unsorted.data) *reinterpret_cast<uint4*>(task.unsorted.at(blockIdx.x, column)) = eight;
#pragma unroll 4
    for (int copy = 0; copy < task.copies; ++copy) {
      const int row =
          task.places ? __ldca(task.places + blockIdx.x * task.copies + copy) : blockIdx.x;
      if (row >= 0) *reinterpret_cast<uint4*>(task.staged.at(row, column)) = eight;
    }
  }
}

__global__ void mix_experts(const __grid_constant__ MixExperts task) {
  take_turn();
  const int row = blockIdx.x, used = task.routing.used;
  const int column = (blockIdx.y * blockDim.x + threadIdx.x) * 4;
  if (column >= task.width) return;
  const auto four = [&](const Floats& rows, int index) {
    return rows.data && index >= 0 ? load_four(rows.row(index), column, task.width) : float4{};
  };
  const float4 residual = four(task.residual.rows, row), shared = four(task.shared, row);
  constexpr int together = 8;
  float4 sum{};
  for (int first = 0; first < used; first += together) {
    int places[together];
    float shares[together];
    float4 results[together];
#pragma unroll
    for (int i = 0; i < together; ++i) {
      const int choice = min(first + i, used - 1), pair = row * used + choice;
      const int64_t expert = task.routing.choices.row(row)[choice];
      const int place = task.places ? task.places[pair] : pair;
      places[i] = first + i < used && expert >= 0 && expert < task.experts ? place : -1;
      shares[i] = task.routing.shares.row(row)[choice];
    }
#pragma unroll
    for (int i = 0; i < together; ++i) results[i] = four(task.results, places[i]);
#pragma unroll
    for (int i = 0; i < together; ++i) {
      if (places[i] >= 0) sum = sum + results[i] * shares[i];
    }
  }
  sum = sum + shared * (task.shared_logit.data ? sigmoid(*task.shared_logit.row(row)) : 1);
  store_four(task.output.row(row), column, task.width, sum * task.residual.factor + residual);
}

}  // namespace

Launch launch_of(const Route& route, const Hardware&) {
  return make_launch("experts, route", route_rows, route, route.rows, warp_lanes);
}

Launch launch_of(const SortChoices& sort, const Hardware&) {
  return make_launch("experts, sort", sort_choices, sort, 1,
                     threads_for(sort.rows * sort.used, 1024), sort.experts * 4);
}

Launch launch_of(const StageRows& stage, const Hardware&) {
  return make_launch("stage", stage_rows, stage, stage.rows,
                     threads_for(divide_up(stage.width, 8)));
}

Launch launch_of(const MixExperts& mix, const Hardware&) {
  constexpr int threads = 128;
  return make_launch("experts, mix", mix_experts, mix,
                     dim3(mix.rows, divide_up(mix.width, threads * 4)), threads);
}

}  // namespace myna::cuda
