// The scan and the delta rule for prompts, 16 tokens at a time on the tensor cores. With g the
// decay summed from the start of a chunk, S the state there, and what each token writes as U:
//
//     U = T (V - exp(g) K S)                  for the scan, U = step V
//     Y = exp(g) Q S + P U                    P[i][j] = exp(g[i] - g[j]) q[i].k[j] for j <= i
//     S = exp(g[last]) S + K' (exp(g[last] - g) U)
//
// where T = (1 + A)^-1 beta, with A[i][j] = beta[i] exp(g[i] - g[j]) k[i].k[j] for j < i. The first
// kernel works out all that does not depend on S, for every chunk at once. In the second a warp
// holds 16 columns of S as sums of the tensor cores, and goes through the chunks in turn.
#include "backends/cuda/kernels/recurrences.cuh"
#include "backends/cuda/kernels/tensor_cores.cuh"

namespace myna::cuda {
namespace {

constexpr int chunk_tokens = 16;
constexpr int chunk_warps = 4;
constexpr int chunk_threads = chunk_warps * warp_lanes;

/// One chunk of one head. Rows are padded against bank conflicts.
template <int state>
struct alignas(16) ChunkRecord {
  uint16_t keys[chunk_tokens][state + 8], queries[chunk_tokens][state + 8];
  uint16_t solver[chunk_tokens][chunk_tokens + 8],
      mixer[chunk_tokens][chunk_tokens + 8];  ///< T, P.
  float from_start[chunk_tokens], to_end[chunk_tokens], steps[chunk_tokens];
};

/// Each sequence may end with a partial chunk.
template <int state>
__device__ __forceinline__ ChunkRecord<state>* records_of(const ChunkedRecurrence& task,
                                                          int sequence, int head) {
  const Step& step = task.recurrence.step;
  const int64_t chunks = step.token_count / chunk_tokens + step.sequence_count;
  return reinterpret_cast<ChunkRecord<state>*>(task.records) + head * chunks +
         step.sequences[sequence].first / chunk_tokens + sequence;
}

/// A warp normalizes a chunk's vectors into rows of F16, two lanes to a token.
template <int state>
__device__ __forceinline__ void load_vectors(uint16_t (*rows)[state + 8], const float* vector,
                                             int size, const InputNorm& norm) {
  constexpr int fours = state / 8;
  const int first = lane_index() % 2 * 4;
  float4 values[fours];
  if (size == state && is_aligned(vector)) {
#pragma unroll
    for (int i = 0; i < fours; ++i)
      values[i] = *reinterpret_cast<const float4*>(vector + first + i * 8);
  } else {
#pragma unroll
    for (int i = 0; i < fours; ++i) {
      const auto at = [&](int j) {
        return first + i * 8 + j < size ? vector[first + i * 8 + j] : 0;
      };
      values[i] = {at(0), at(1), at(2), at(3)};
    }
  }
  float squares = 0;
#pragma unroll
  for (const float4 four : values) squares += dot(four, four);
  squares = reduce_lanes<2>(squares, Sum{});
  const float factor = norm.enabled && size > 0 ? rsqrtf(squares / size + norm.epsilon) : 1;
#pragma unroll
  for (int i = 0; i < fours; ++i) {
    const auto scale = [&](int j) {
      return norm.scale ? __ldg(norm.scale + max(min(first + i * 8 + j, size - 1), 0)) : 1;
    };
    *reinterpret_cast<uint2*>(&rows[lane_index() / 2][first + i * 8]) =
        pack_halves(values[i] * factor * float4{scale(0), scale(1), scale(2), scale(3)});
  }
}

/// The lane's address for loading 16 rows by 16 columns as two second operands, for 8 rows each.
template <int stride>
__device__ __forceinline__ const uint16_t* rows_as_columns(const uint16_t (*rows)[stride],
                                                           int column) {
  return &rows[lane_index() / 16 * 8 + lane_index() % 8][column + lane_index() % 16 / 8 * 8];
}

/// sums [16, 16] += a * rows', from `column` on. Element i of the sums is in row g + i % 4 / 2 * 8
/// and column `token_of(i)`.
template <int stride>
__device__ __forceinline__ void multiply_rows(float (&sums)[8], const uint32_t (&a)[4],
                                              const uint16_t (*rows)[stride], int column) {
  uint32_t b[4];
  load_matrices(b, rows_as_columns(rows, column));
  multiply_add(sums, a, b[0], b[1]);
  multiply_add(sums + 4, a, b[2], b[3]);
}

__device__ __forceinline__ int token_of(int i) { return i / 4 * 8 + lane_index() % 4 * 2 + i % 2; }

__device__ __forceinline__ void as_operand(const float* sums, uint32_t (&pairs)[4]) {
#pragma unroll
  for (int i = 0; i < 4; ++i) pairs[i] = pack_halves(sums[2 * i], sums[2 * i + 1]);
}

/// Lane j finds column j of T by substitution.
template <int state>
__device__ __forceinline__ void solve_chunk(ChunkRecord<state>& record,
                                            const float (*lower)[chunk_tokens]) {
  const int own = lane_index() % chunk_tokens;
  float column[chunk_tokens];
#pragma unroll
  for (int i = 0; i < chunk_tokens; ++i) {
    column[i] = i == own ? record.steps[i] : 0;
#pragma unroll
    for (int j = 0; j < i; ++j) column[i] -= lower[i][j] * column[j];
    if (lane_index() == own) record.solver[i][own] = pack_halves(column[i], 0);
  }
}

template <int state>
__global__ void __launch_bounds__(warp_lanes)
    prepare_chunks(const __grid_constant__ ChunkedRecurrence task) {
  __shared__ ChunkRecord<state> record;
  __shared__ __align__(16) float lower[chunk_tokens][chunk_tokens];
  const Recurrence& recurrence = task.recurrence;
  const Sequence sequence = recurrence.step.sequences[blockIdx.z];
  const int head = blockIdx.x, start = blockIdx.y * chunk_tokens, lane = lane_index();
  const int key_head = recurrence.is_delta_rule ? head % recurrence.key_heads
                                                : head / (recurrence.heads / recurrence.key_heads);
  take_turn();
  if (start >= sequence.count) return;
  const auto token_at = [&](int offset) {
    return sequence.first + min(start + offset, sequence.count - 1);
  };

  const int own = lane % chunk_tokens;
  float summed = scalar_of(recurrence.decay, recurrence.decay.x.row(token_at(own))[head], head);
  float step = recurrence.is_delta_rule
                   ? scalar_of(recurrence.beta, recurrence.beta.x.row(token_at(own))[head], head)
                   : summed;
  if (!recurrence.is_delta_rule) summed *= recurrence.rates[head];
  // Below this nothing is kept anyway, and differences of the sums would lose their precision.
  summed = fmaxf(summed, -100);
  if (start + own >= sequence.count) summed = step = 0;
  for (int distance = 1; distance < chunk_tokens; distance *= 2) {
    const float earlier = __shfl_up_sync(all_lanes, summed, distance, chunk_tokens);
    if (own >= distance) summed += earlier;
  }
  const float whole = __shfl_sync(all_lanes, summed, chunk_tokens - 1);
  if (lane == own)
    record.from_start[own] = expf(summed), record.to_end[own] = expf(whole - summed),
    record.steps[own] = step;
  const int size = start + lane / 2 < sequence.count ? recurrence.state_size : 0;
#pragma unroll 1
  for (const bool keys : {true, false}) {
    load_vectors<state>(
        keys ? record.keys : record.queries,
        (keys ? recurrence.keys : recurrence.queries).at(token_at(lane / 2), key_head), size,
        keys ? recurrence.key_norm : recurrence.query_norm);
  }
  __syncwarp();

  float with_keys[8] = {}, with_queries[8] = {};
#pragma unroll
  for (int column = 0; column < state; column += 16) {
    uint32_t a[4];
    load_matrices(a, &record.keys[lane % 16][column + lane / 16 * 8]);
    multiply_rows(with_keys, a, record.keys, column);
    load_matrices(a, &record.queries[lane % 16][column + lane / 16 * 8]);
    multiply_rows(with_queries, a, record.keys, column);
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const int row = lane / 4 + i % 4 / 2 * 8, column = token_of(i);
    const float kept =
        __expf(__shfl_sync(all_lanes, summed, row) - __shfl_sync(all_lanes, summed, column));
    record.mixer[row][column] = pack_halves(column <= row ? with_queries[i] * kept : 0, 0);
    lower[row][column] = with_keys[i] * kept * record.steps[row];
  }
  __syncwarp();
  if (recurrence.is_delta_rule) solve_chunk(record, lower);
  __syncwarp();
  auto* stored = reinterpret_cast<uint4*>(records_of<state>(task, blockIdx.z, head) + blockIdx.y);
#pragma unroll 4
  for (int i = lane; i < sizeof record / 16; i += warp_lanes)
    stored[i] = reinterpret_cast<const uint4*>(&record)[i];
}

template <int state>
struct ChunkStage {
  static constexpr int count = state < 256 ? 5 : 3;
  ChunkRecord<state> record;
  float values[8][chunk_threads];  ///< Each thread's own.
};

/// Takes a warp's columns of the state, as rows of 16 by 16 sums, through one chunk.
template <int state>
__device__ __forceinline__ void advance_chunk(const ChunkStage<state>& stage, bool is_delta_rule,
                                              float (&kept)[state / 16][8], float (&results)[8]) {
  const ChunkRecord<state>& record = stage.record;
  float recalled[8] = {}, written[8] = {};
  uint32_t operand[4];
#pragma unroll
  for (int i = 0; i < state / 16; ++i) {
    as_operand(kept[i], operand);
    multiply_rows(recalled, operand, record.keys, i * 16);
    multiply_rows(results, operand, record.queries, i * 16);
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const float value = stage.values[i][threadIdx.x], from_start = record.from_start[token_of(i)];
    results[i] *= from_start;
    recalled[i] = value - recalled[i] * from_start;
    if (!is_delta_rule) written[i] = value * record.steps[token_of(i)];
  }
  if (is_delta_rule) {
    as_operand(recalled, operand);
    multiply_rows(written, operand, record.solver, 0);
  }
  as_operand(written, operand);
  multiply_rows(results, operand, record.mixer, 0);
#pragma unroll
  for (int i = 0; i < 8; ++i) written[i] *= record.to_end[token_of(i)];
  as_operand(written, operand);
  const float whole = record.from_start[chunk_tokens - 1];
#pragma unroll
  for (int i = 0; i < state / 16; ++i) {
    uint32_t keys[4];
    load_matrices_transposed(keys, &record.keys[lane_index() % 16][i * 16 + lane_index() / 16 * 8]);
#pragma unroll
    for (float& sum : kept[i]) sum *= whole;
    multiply_add(kept[i], operand, keys[0], keys[1]);
    multiply_add(kept[i] + 4, operand, keys[2], keys[3]);
  }
}

template <int state>
__global__ void __launch_bounds__(chunk_threads)
    run_chunks(const __grid_constant__ ChunkedRecurrence task) {
  using Stage = ChunkStage<state>;
  extern __shared__ __align__(16) std::byte shared[];
  auto* stages = reinterpret_cast<Stage*>(shared);
  const Recurrence& recurrence = task.recurrence;
  const Sequence sequence = recurrence.step.sequences[blockIdx.z];
  const int head = blockIdx.y, chunks = divide_up(sequence.count, chunk_tokens),
            width = recurrence.heads * recurrence.size;
  const auto* records = records_of<state>(task, blockIdx.z, head);
  const int first = (blockIdx.x * chunk_warps + warp_index()) * 16 + lane_index() / 4;
  const auto is_own = [&](int i) { return first + i % 4 / 2 * 8 < recurrence.size; };
  const auto column_of = [&](int i) {
    return head * recurrence.size + (is_own(i) ? first + i % 4 / 2 * 8 : 0);
  };
  float kept[state / 16][8] = {};
  const auto for_each_kept = [&](auto use) {
#pragma unroll
    for (int i = 0; i < state / 2; ++i) {
      const int index = i / 8 * 16 + token_of(i % 8);
      if (is_own(i) && index < recurrence.state_size)
        use(kept[i / 8][i % 8],
            recurrence.slots.row(
                sequence.slot)[int64_t{column_of(i)} * recurrence.state_size + index]);
    }
  };
  if (sequence.position > 0) for_each_kept([](float& own, float stored) { own = stored; });

  const auto fetch = [&](int chunk, Stage& stage) {
    if (chunk < chunks) {
      constexpr int units = sizeof stage.record / 16;
#pragma unroll
      for (int i = 0; i < units; i += chunk_threads) {
        if (i + threadIdx.x >= units) break;
        start_copy(reinterpret_cast<uint4*>(&stage.record) + i + threadIdx.x,
                   reinterpret_cast<const uint4*>(records + chunk) + i + threadIdx.x, true);
      }
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int token =
            sequence.first + min(chunk * chunk_tokens + token_of(i), sequence.count - 1);
        start_copy(&stage.values[i][threadIdx.x], recurrence.values.row(token) + column_of(i));
      }
    }
    commit_copies();
  };
  take_turn();
#pragma unroll 1
  for (int chunk = 1 - Stage::count; chunk < chunks; ++chunk) {
    wait_for_copies<Stage::count - 2>();
    __syncthreads();
    fetch(chunk + Stage::count - 1, stages[(chunk + Stage::count - 1) % Stage::count]);
    if (chunk < 0) continue;
    float results[8] = {};
    advance_chunk(stages[chunk % Stage::count], recurrence.is_delta_rule, kept, results);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int token = chunk * chunk_tokens + token_of(i);
      if (is_own(i) && token < sequence.count)
        recurrence.output[int64_t{sequence.first + token} * width + column_of(i)] = results[i];
    }
  }
  for_each_kept([](float own, float& stored) { stored = own; });
}

template <class Use>
auto with_state_size(int size, Use use) {
  return size <= 64    ? use(std::integral_constant<int, 64>{})
         : size <= 128 ? use(std::integral_constant<int, 128>{})
                       : use(std::integral_constant<int, 256>{});
}

}  // namespace

bool suits_chunks(const Recurrence& recurrence, const Hardware& hardware) {
  const int shared_bytes = with_state_size(recurrence.state_size, [](auto state) {
    return sizeof(ChunkStage<state>) * ChunkStage<state>::count;
  });
  return recurrence.step.longest >= 2 * chunk_tokens && recurrence.state_size <= 256 &&
         recurrence.size >= 16 && recurrence.rates_in_head <= 1 &&
         shared_bytes <= hardware.shared_bytes;
}

int64_t chunk_record_bytes(const Recurrence& recurrence) {
  const int64_t chunks =
      recurrence.step.token_count / chunk_tokens + recurrence.step.sequence_count;
  return chunks * recurrence.heads * with_state_size(recurrence.state_size, [](auto state) {
           return sizeof(ChunkRecord<state>);
         });
}

Launch launch_of(const ChunkedRecurrence& task, const Hardware&) {
  const Recurrence& recurrence = task.recurrence;
  const int sequences = recurrence.step.sequence_count;
  return with_state_size(recurrence.state_size, [&](auto state) {
    if (task.prepares) {
      return make_launch(
          "recurrence, prepare chunks", prepare_chunks<state>, task,
          dim3(recurrence.heads, divide_up(recurrence.step.longest, chunk_tokens), sequences),
          warp_lanes);
    }
    return make_launch(
        "recurrence, run chunks", run_chunks<state>, task,
        dim3(divide_up(recurrence.size, chunk_warps * 16), recurrence.heads, sequences),
        chunk_threads, sizeof(ChunkStage<state>) * ChunkStage<state>::count);
  });
}

}  // namespace myna::cuda
