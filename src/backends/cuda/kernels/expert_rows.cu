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

__global__ void stage_rows(const __grid_constant__ StageRows task) {
  if (blockIdx.x == 0) prefetch_floats(task.norm.scale, task.width);
  take_turn();
  const float* x = task.x.row(blockIdx.x);
  const float factor = task.norm.enabled ? inverse_rms(x, task.width, task.norm.epsilon) : 1;
  for (int column = threadIdx.x * 8; column < round_up(task.width, block_columns);
       column += blockDim.x * 8) {
    const auto four = [&](int at) {
      const float4 values = load_four(x, at, task.width) * factor;
      return pack_halves(task.norm.scale ? values * load_four(task.norm.scale, at, task.width)
                                         : values);
    };
    const uint2 low = four(column), high = four(column + 4);
#pragma unroll 4
    for (int copy = 0; copy < task.copies; ++copy) {
      const int row =
          task.places ? __ldca(task.places + blockIdx.x * task.copies + copy) : blockIdx.x;
      if (row >= 0)
        *reinterpret_cast<uint4*>(task.staged.at(row, column)) = {low.x, low.y, high.x, high.y};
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
