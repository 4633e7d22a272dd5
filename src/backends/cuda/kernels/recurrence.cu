// The scan and the delta rule, token by token. The state stays in registers for the whole step: a
// team of lanes holds each column, and a block takes columns that share their keys. Tokens pass
// through shared memory in chunks, the next chunk's loads being in flight while this one is used.
#include "backends/cuda/kernels/recurrences.cuh"

namespace myna::cuda {
namespace {

constexpr int recurrence_threads = 256;

/// A lane's part of a vector of the state's size.
template <int lanes, int fours>
struct Slice {
  float4 parts[fours];

  static __device__ __forceinline__ int index(int i) {
    return (i * lanes + threadIdx.x % lanes) * 4;
  }

  __device__ __forceinline__ void load(const float* vector, int size) {
#pragma unroll
    for (int i = 0; i < fours; ++i) parts[i] = load_four(vector, index(i), size);
  }

  __device__ __forceinline__ float dot_across_team(const Slice& other) const {
    float4 sums = parts[0] * other.parts[0];
#pragma unroll
    for (int i = 1; i < fours; ++i) sums = parts[i] * other.parts[i] + sums;
    return reduce_lanes<lanes>((sums.x + sums.y) + (sums.z + sums.w), Sum{});
  }

  __device__ __forceinline__ void normalize(const InputNorm& norm, int size) {
    if (!norm.enabled) return;
    const float factor = rsqrtf(dot_across_team(*this) / size + norm.epsilon);
#pragma unroll
    for (int i = 0; i < fours; ++i) {
      parts[i] = parts[i] * factor;
      if (norm.scale) parts[i] = parts[i] * load_four(norm.scale, index(i), size);
    }
  }

  __device__ __forceinline__ void put(float4* shared) const {
#pragma unroll
    for (int i = 0; i < fours; ++i) shared[index(i) / 4] = parts[i];
  }

  static __device__ __forceinline__ Slice take(const float4* shared) {
    Slice slice;
#pragma unroll
    for (int i = 0; i < fours; ++i) slice.parts[i] = shared[index(i) / 4];
    return slice;
  }
};

/// A block has as many columns, and a chunk as many tokens, as there are teams.
template <int lanes, int fours>
struct Chunk {
  static constexpr int teams = recurrence_threads / lanes;
  float4 queries[teams][lanes * fours];
  float4 keys[teams][lanes * fours];
  float4 scalars[teams][teams];  ///< Value, decay and beta.
  float results[teams][teams];
};

/// The columns that share their keys: a head of the delta rule, or a group of the scan.
MYNA_ANYWHERE int bundles_of(const Recurrence& recurrence) {
  return recurrence.is_delta_rule ? recurrence.heads : recurrence.key_heads;
}

template <bool is_delta_rule, int lanes, int fours>
__global__ void __launch_bounds__(recurrence_threads)
    recur(const __grid_constant__ Recurrence task) {
  using Vector = Slice<lanes, fours>;
  constexpr int teams = recurrence_threads / lanes, owned = divide_up(teams, lanes);
  extern __shared__ __align__(16) std::byte shared[];
  auto& chunk = *reinterpret_cast<Chunk<lanes, fours>*>(shared);
  const Sequence sequence = task.step.sequences[blockIdx.z];
  const int team = threadIdx.x / lanes, lane = threadIdx.x % lanes;
  const int width = task.heads * task.size, bundle = width / bundles_of(task);
  const int first = blockIdx.y * bundle + blockIdx.x * teams, end = (blockIdx.y + 1) * bundle;
  const int key_head = blockIdx.y % task.key_heads, column = min(first + team, end - 1);
  const auto head_of = [&](int at) {
    return is_delta_rule ? blockIdx.y : min(at, end - 1) / task.size;
  };

  const auto column_in = [&](int slot) {
    return task.slots.row(slot) + int64_t{column} * task.state_size;
  };
  Vector state, rates;
  state.load(column_in(sequence.slot),
             sequence.position > 0 && first + team < end ? task.state_size : 0);
  if (!is_delta_rule && task.rates_in_head > 1) {
    rates.load(task.rates + int64_t{head_of(column)} * task.state_size, task.state_size);
  }
  const float rate = is_delta_rule ? 0 : task.rates[int64_t{head_of(column)} * task.rates_in_head];
  for (const float* constant : {task.query_norm.scale, task.key_norm.scale})
    prefetch_floats(constant, task.state_size);
  for (const float* constant : {task.decay.bias, task.decay.factor})
    prefetch_floats(constant, task.heads);
  take_turn();

  // Each team loads one token of a chunk.
  Vector next_query, next_key;
  float3 next_scalars[owned];
  const auto load_chunk = [&](int start) {
    const int token = sequence.first + min(start + team, sequence.count - 1);
    const int size = start + team < sequence.count ? task.state_size : 0;
    next_query.load(task.queries.at(token, key_head), size);
    next_key.load(task.keys.at(token, key_head), size);
#pragma unroll
    for (int i = 0; i < owned; ++i) {
      const int at = min(first + i * lanes + lane, end - 1);
      next_scalars[i] = {task.values.row(token)[at], task.decay.x.row(token)[head_of(at)],
                         is_delta_rule ? task.beta.x.row(token)[head_of(at)] : 0};
    }
  };
  load_chunk(0);
  for (int start = 0; start < sequence.count; start += teams) {
    next_query.normalize(task.query_norm, task.state_size);
    next_key.normalize(task.key_norm, task.state_size);
    next_query.put(chunk.queries[team]);
    next_key.put(chunk.keys[team]);
    float decay, beta = 0;
#pragma unroll
    for (int i = 0; i < owned; ++i) {
      if (i == 0 || !is_delta_rule) {
        const int head = head_of(first + i * lanes + lane);
        decay = scalar_of(task.decay, next_scalars[i].y, head);
        if (is_delta_rule)
          decay = expf(decay), beta = scalar_of(task.beta, next_scalars[i].z, head);
      }
      if (i * lanes + lane < teams)
        chunk.scalars[team][i * lanes + lane] = {next_scalars[i].x, decay, beta, 0};
    }
    __syncthreads();
    if (start + teams < sequence.count) load_chunk(start + teams);

    const int tokens = min(teams, sequence.count - start);
#pragma unroll 4
    for (int token = 0; token < tokens; ++token) {
      const Vector key = Vector::take(chunk.keys[token]);
      const float4 scalars = chunk.scalars[token][team];
      const float kept = is_delta_rule ? scalars.y : expf(scalars.y * rate);
      const float written = is_delta_rule
                                ? scalars.z * (scalars.x - kept * state.dot_across_team(key))
                                : scalars.x * scalars.y;
#pragma unroll
      for (int i = 0; i < fours; ++i) {
        float4 keeps{kept, kept, kept, kept};
        if (!is_delta_rule && task.rates_in_head > 1) {
          const float4 exponents = rates.parts[i] * scalars.y;
          keeps = {__expf(exponents.x), __expf(exponents.y), __expf(exponents.z),
                   __expf(exponents.w)};
        }
        state.parts[i] = key.parts[i] * written + state.parts[i] * keeps;
      }
      const float result = state.dot_across_team(Vector::take(chunk.queries[token]));
      if (lane == 0) chunk.results[token][team] = result;
    }
    __syncthreads();
    for (int i = lane; team < tokens && i < min(teams, end - first); i += lanes) {
      task.output[int64_t{sequence.first + start + team} * width + first + i] =
          chunk.results[team][i];
    }
  }
  if (first + team >= end) return;
#pragma unroll
  for (int i = 0; i < fours; ++i)
    store_four(column_in(sequence.new_slot), Vector::index(i), task.state_size, state.parts[i]);
}

template <int lanes, int fours>
Launch launch_teams(const Recurrence& task) {
  const int bundles = bundles_of(task);
  return make_launch(task.is_delta_rule ? "delta_rule" : "selective_scan",
                     task.is_delta_rule ? recur<true, lanes, fours> : recur<false, lanes, fours>,
                     task,
                     dim3(divide_up(task.heads * task.size / bundles, recurrence_threads / lanes),
                          bundles, task.step.sequence_count),
                     recurrence_threads, sizeof(Chunk<lanes, fours>));
}

}  // namespace

Launch launch_of(const Recurrence& recurrence, const Hardware&) {
  if (recurrence.state_size <= 32) return launch_teams<8, 1>(recurrence);
  if (recurrence.state_size <= 128) return launch_teams<8, 4>(recurrence);
  return launch_teams<16, 4>(recurrence);
}

}  // namespace myna::cuda
