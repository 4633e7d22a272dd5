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
#include "backends/cuda/kernels/chunks.cuh"

namespace myna::cuda {
namespace {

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

/// The elements of a lane's 16 by 16 sums, as places in rows of tokens.
class ChunkColumns {
 public:
  __device__ __forceinline__ explicit ChunkColumns(const Recurrence& recurrence)
      : first_((blockIdx.x * chunk_warps + warp_index() % chunk_warps) * 16 + lane_index() / 4),
        size_(recurrence.size) {}

  __device__ __forceinline__ bool exists(int i) const { return first_ + i % 4 / 2 * 8 < size_; }
  __device__ __forceinline__ int column(int i) const {
    return blockIdx.y * size_ + (exists(i) ? first_ + i % 4 / 2 * 8 : 0);
  }

 private:
  int first_, size_;
};

/// The second half of a block only loads, which keeps those instructions off the chain of chunks.
template <int state>
__device__ __forceinline__ void load_chunks(const ChunkedRecurrence& task, const Sequence& sequence,
                                            ChunkStage<state>* stages) {
  constexpr int count = ChunkStage<state>::count, units = sizeof(ChunkRecord<state>) / 16;
  const int thread = threadIdx.x - chunk_threads, chunks = divide_up(sequence.count, chunk_tokens);
  const auto* records = records_of<state>(task, blockIdx.z, blockIdx.y);
  const ChunkColumns columns(task.recurrence);
  take_turn();
#pragma unroll 1
  for (int chunk = 0; chunk < chunks + count - 1; ++chunk) {
    wait_for_copies<count - 2>();
    if (chunk >= count - 1) meet<2 * chunk_threads>();
    if (chunk < chunks) {
      ChunkStage<state>& stage = stages[chunk % count];
#pragma unroll
      for (int i = 0; i < units; i += chunk_threads) {
        if (i + thread >= units) break;
        start_copy(reinterpret_cast<uint4*>(&stage.record) + i + thread,
                   reinterpret_cast<const uint4*>(records + chunk) + i + thread, true);
      }
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int token =
            sequence.first + min(chunk * chunk_tokens + token_of(i), sequence.count - 1);
        start_copy(&stage.values[i][thread], task.recurrence.values.row(token) + columns.column(i));
      }
    }
    commit_copies();
  }
}

template <int state>
__global__ void __launch_bounds__(2 * chunk_threads)
    run_chunks(const __grid_constant__ ChunkedRecurrence task) {
  extern __shared__ __align__(16) std::byte shared[];
  auto* stages = reinterpret_cast<ChunkStage<state>*>(shared);
  const Recurrence& recurrence = task.recurrence;
  const Sequence sequence = recurrence.step.sequences[blockIdx.z];
  if (threadIdx.x >= chunk_threads) return load_chunks(task, sequence, stages);
  const ChunkColumns columns(recurrence);
  float kept[state / 16][8] = {};
  const auto for_each_kept = [&](auto use) {
#pragma unroll
    for (int i = 0; i < state / 2; ++i) {
      const int index = i / 8 * 16 + token_of(i % 8);
      float* stored =
          recurrence.slots.row(sequence.slot) + int64_t{columns.column(i)} * recurrence.state_size;
      if (columns.exists(i) && index < recurrence.state_size)
        use(kept[i / 8][i % 8], stored[index]);
    }
  };
  if (sequence.position > 0) for_each_kept([](float& own, float stored) { own = stored; });
  const int width = recurrence.heads * recurrence.size;
  float* output = recurrence.output + int64_t{sequence.first} * width;
  take_turn();
#pragma unroll 1
  for (int left = sequence.count, stage = 0; left > 0;
       left -= chunk_tokens, output += chunk_tokens * width) {
    meet<2 * chunk_threads>();
    float results[8] = {};
    advance_chunk(stages[stage], recurrence.is_delta_rule, kept, results);
    if (++stage == ChunkStage<state>::count) stage = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (columns.exists(i) && token_of(i) < left)
        output[token_of(i) * width + columns.column(i)] = results[i];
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
        2 * chunk_threads, sizeof(ChunkStage<state>) * ChunkStage<state>::count);
  });
}

}  // namespace myna::cuda
