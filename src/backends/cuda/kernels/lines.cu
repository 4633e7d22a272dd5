// The operations that need a whole line: reductions, softmax, norms and top-k.
#include "backends/cuda/kernels/expression.cuh"
#include "backends/cuda/kernels/primitives.h"

namespace myna::cuda {
namespace {

/// A short line takes one warp of a block, and a long one the whole block.
struct Team {
  static constexpr int longest_for_warp = 256, warps = 8;
  bool is_warp;
  int size, member;
  int64_t line;

  __device__ __forceinline__ explicit Team(int length)
      : is_warp(length <= longest_for_warp),
        size(is_warp ? warp_lanes : blockDim.x),
        member(is_warp ? lane_index() : threadIdx.x),
        line(is_warp ? int64_t{blockIdx.x} * warps + warp_index() : blockIdx.x) {}

  template <class Combine>
  __device__ __forceinline__ float reduce(float value, float identity, Combine combine) const {
    return is_warp ? reduce_lanes(value, combine) : reduce_block(value, identity, combine);
  }

  template <class Task>
  static Launch launch(const char* name, void (*kernel)(Task), const Task& task) {
    const int64_t lines = int64_t{task.rows} * task.lines;
    if (task.length > longest_for_warp) {
      return make_launch(name, kernel, task, static_cast<unsigned>(lines),
                         threads_for(task.length / 8));
    }
    return make_launch(name, kernel, task, static_cast<unsigned>(divide_up(lines, warps)),
                       warps * warp_lanes);
  }
};

__global__ void reduce_lines(const __grid_constant__ ReduceLines task) {
  take_turn();
  const Team team(task.length);
  if (team.line >= int64_t{task.rows} * task.lines) return;
  const float* x = task.x.row(team.line / task.lines) + team.line % task.lines * task.length;
  float highest = -INFINITY, sum = 0;
  for (int i = team.member; i < task.length; i += team.size) {
    highest = fmaxf(highest, x[i]);
    sum += x[i];
  }
  highest = team.reduce(highest, -INFINITY, Largest{});
  if (task.kind != ReduceLines::Kind::Softmax) {
    sum = team.reduce(sum, 0, Sum{});
    if (team.member == 0)
      task.output[team.line] = task.kind == ReduceLines::Kind::Sum ? sum : highest;
    return;
  }
  sum = 0;
  for (int i = team.member; i < task.length; i += team.size) sum += expf(x[i] - highest);
  sum = team.reduce(sum, 0, Sum{});
  for (int i = team.member; i < task.length; i += team.size) {
    task.output[team.line * task.length + i] = expf(x[i] - highest) / sum;
  }
}

__global__ void normalize_lines(const __grid_constant__ Norm norm) {
  const Team team(norm.length);
  const int length = norm.length, row = static_cast<int>(team.line / norm.lines),
            line = team.line % norm.lines;
  if (blockIdx.x == 0) {
    prefetch_floats(norm.scale.data, length);
    prefetch_floats(norm.shift.data, length);
  }
  take_turn();
  if (row >= norm.rows) return;
  const float* x = norm.x.row(row) + line * length;
  const auto for_each_four = [&](auto use) {
#pragma unroll 2
    for (int i = team.member * 4; i < length; i += team.size * 4) use(i, load_four(x, i, length));
  };
  float mean = 0, squares = 0;
  if (norm.centered) {
    for_each_four(
        [&](int, float4 values) { mean += (values.x + values.y) + (values.z + values.w); });
    mean = team.reduce(mean, 0, Sum{}) / length;
  }
  const auto centered = [&](int i, float4 values) {
    return float4{values.x - mean, i + 1 < length ? values.y - mean : 0,
                  i + 2 < length ? values.z - mean : 0, i + 3 < length ? values.w - mean : 0};
  };
  for_each_four(
      [&](int i, float4 values) { squares += dot(centered(i, values), centered(i, values)); });
  const float factor = rsqrtf(team.reduce(squares, 0, Sum{}) / length + norm.epsilon);
  for_each_four([&](int i, float4 values) {
    const auto four = [&](const Norm::Factor& constant) {
      return load_four(constant.data + line % constant.lines * length, i, length);
    };
    values = centered(i, values) * factor;
    if (norm.scale.data) values = values * four(norm.scale);
    if (norm.shift.data) values = values + four(norm.shift);
    if (norm.gate.data) {
      values = activate(norm.activation, load_four(norm.gate.row(row) + line * length, i, length),
                        values);
    }
    store_four(norm.output, row, line * length + i, (line + 1) * length, values);
  });
}

/// Keys order as their values do, with ties to the lower index and NaN as minus infinity. 0 is
/// below every key.
__device__ __forceinline__ uint64_t key_of(float value, int index) {
  const uint32_t bits = __float_as_uint(fmaxf(value, -INFINITY) + 0.F);
  return uint64_t{bits >> 31 ? ~bits : bits | 1U << 31} << 32 | ~static_cast<uint32_t>(index);
}

/// The keys of the block's line.
class LineKeys {
 public:
  __device__ __forceinline__ explicit LineKeys(const SelectLargest& task)
      : keys_(task.keys ? task.keys + int64_t{blockIdx.x} * task.length : nullptr),
        values_(task.x.row(blockIdx.x / task.lines) + blockIdx.x % task.lines * task.length),
        length_(task.length) {}

  /// From `first`, a block's width apart. All loads are in flight together.
  template <int count>
  __device__ __forceinline__ void read(int first, uint64_t (&keys)[count]) const {
    const auto read_with = [&](auto key_at) {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        const int index = first + i * SelectLargest::most_in_rounds;
        const uint64_t key = key_at(min(index, length_ - 1));
        keys[i] = index < length_ ? key : 0;
      }
    };
    keys_ ? read_with([&](int index) { return keys_[index]; })
          : read_with([&](int index) { return key_of(values_[index], index); });
  }

  __device__ __forceinline__ uint64_t operator[](int index) const {
    uint64_t key[1];
    read(index, key);
    return key[0];
  }

 private:
  const uint64_t* keys_;
  const float* values_;
  int length_;
};

__device__ __forceinline__ void write_key(const SelectLargest& task, int64_t at, uint64_t key) {
  const auto index = static_cast<int>(~key);
  const auto ordered = static_cast<uint32_t>(key >> 32);
  if (task.next_keys) task.next_keys[at] = key;
  if (task.indices) task.indices[at] = index;
  if (task.candidates)
    task.candidates[at] = {index, static_cast<int>(ordered >> 31 ? ordered ^ 1U << 31 : ~ordered)};
}

__device__ __forceinline__ int count_larger(const uint64_t* keys, int count, uint64_t key) {
  int larger = 0;
#pragma unroll 8
  for (int i = 0; i < count; ++i) larger += keys[i] > key;
  return larger;
}

/// No value below the count-th largest of the threads' own maxima can be wanted. Few pass that bar,
/// and they find their places by counting.
__global__ void select_in_chunk(const __grid_constant__ SelectLargest task) {
  constexpr int threads = SelectLargest::most_in_rounds, owned = SelectLargest::chunk / threads;
  __shared__ uint64_t keys[SelectLargest::chunk], bar;
  __shared__ int passed;
  const LineKeys line(task);
  take_turn();
  uint64_t own[owned], best = 0;
  line.read(blockIdx.y * SelectLargest::chunk + threadIdx.x, own);
#pragma unroll
  for (const uint64_t key : own) best = max(best, key);
  const int64_t first = (int64_t{blockIdx.x} * gridDim.y + blockIdx.y) * task.count;
  if (task.count == 1) {
    best = reduce_block(best, uint64_t{0}, Largest{});
    if (threadIdx.x == 0) write_key(task, first, best);
    return;
  }
  keys[threadIdx.x] = best;
  if (threadIdx.x == 0) bar = 1, passed = 0;
  __syncthreads();
  if (best != 0 && count_larger(keys, threads, best) == task.count - 1) bar = best;
  __syncthreads();
#pragma unroll
  for (const uint64_t key : own) {
    if (key >= bar) keys[atomicAdd(&passed, 1)] = key;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < max(passed, task.count); i += threads) {
    const int place = i < passed ? count_larger(keys, passed, keys[i]) : i;
    if (place < task.count) write_key(task, first + place, i < passed ? keys[i] : 0);
  }
}

/// Each value finds its place by counting the larger ones.
__global__ void select_by_counting(const __grid_constant__ SelectLargest task) {
  __shared__ uint64_t keys[SelectLargest::most_in_rounds];
  take_turn();
  const LineKeys line(task);
  const uint64_t own = line[blockIdx.y * blockDim.x + threadIdx.x];
  int place = 0;
  for (int first = 0; first < task.length; first += blockDim.x) {
    keys[threadIdx.x] = line[first + threadIdx.x];
    __syncthreads();
    place += count_larger(keys, blockDim.x, own);
    if (__syncthreads_and(place >= task.count)) return;
  }
  if (own != 0 && place < task.count)
    write_key(task, int64_t{blockIdx.x} * task.count + place, own);
}

}  // namespace

Launch launch_of(const ReduceLines& reduce, const Hardware&) {
  return Team::launch(reduce.kind == ReduceLines::Kind::Softmax ? "softmax" : "reduce",
                      reduce_lines, reduce);
}

Launch launch_of(const Norm& norm, const Hardware&) {
  return Team::launch("norm", normalize_lines, norm);
}

Launch launch_of(const SelectLargest& select, const Hardware&) {
  constexpr int threads = SelectLargest::most_in_rounds;
  const int lines = select.rows * select.lines;
  if (select.count > threads) {
    return make_launch("top_k", select_by_counting, select,
                       dim3(lines, divide_up(select.length, threads)), threads);
  }
  return make_launch("top_k", select_in_chunk, select, dim3(lines, select.chunks()), threads);
}

}  // namespace myna::cuda
