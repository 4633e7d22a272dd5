// The scan and the delta rule for prompts, 16 tokens at a time on the tensor cores. With g the
// decay summed from the start of a chunk, S the state there, and what each token writes as U:
//
//     U = T (V - exp(g) K S)                  for the scan, U = step V
//     Y = exp(g) Q S + P U                    P[i][j] = exp(g[i] - g[j]) q[i].k[j] for j <= i
//     S = exp(g[last]) S + K' (exp(g[last] - g) U)
//
// where T = (1 + A)^-1 beta, with A[i][j] = beta[i] exp(g[i] - g[j]) k[i].k[j] for j < i. The first
// kernel works out all that does not depend on S, for every chunk at once. In the second a warp
// holds 16 columns of S as sums of the tensor cores, and goes through the chunks in turn. A state
// too long for that is cut into slices, with a record for each, and stays in its slot.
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
  const int slices = divide_up(recurrence.state_size, state);
  const auto store_record = [&](int slice) {
    __syncwarp();
    auto* stored = reinterpret_cast<uint4*>(records_of<state>(task, blockIdx.z, head) +
                                            blockIdx.y * slices + slice);
#pragma unroll 4
    for (int i = lane; i < sizeof record / 16; i += warp_lanes)
      stored[i] = reinterpret_cast<const uint4*>(&record)[i];
    __syncwarp();
  };

  float with_keys[8] = {}, with_queries[8] = {};
#pragma unroll 1
  for (int slice = 0; slice < slices; ++slice) {
    const int size =
        start + lane / 2 < sequence.count ? min(recurrence.state_size - slice * state, state) : 0;
#pragma unroll 1
    for (const bool keys : {true, false}) {
      const Heads& vectors = keys ? recurrence.keys : recurrence.queries;
      load_vectors<state>(
          keys ? record.keys : record.queries,
          vectors.at(token_at(lane / 2), key_head_of(recurrence, head)) + slice * state, size,
          keys ? recurrence.key_norm : recurrence.query_norm);
    }
    __syncwarp();
#pragma unroll
    for (int column = 0; column < state; column += 16) {
      uint32_t a[4];
      load_matrices(a, &record.keys[lane % 16][column + lane / 16 * 8]);
      multiply_rows(with_keys, a, record.keys, column);
      load_matrices(a, &record.queries[lane % 16][column + lane / 16 * 8]);
      multiply_rows(with_queries, a, record.keys, column);
    }
    if (slice + 1 < slices) store_record(slice);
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
  store_record(slices - 1);
}

template <int state>
struct ChunkStage {
  static constexpr int count = state < 256 ? 5 : 3;
  ChunkRecord<state> record;
  float values[8][chunk_threads];  ///< Each thread's own.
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
  if (sequence.position > 0)
    columns.for_each_kept(kept, sequence.slot, 0, [](float& own, float stored) { own = stored; });
  take_turn();
#pragma unroll 1
  for (int done = 0, index = 0; done < sequence.count; done += chunk_tokens) {
    meet<2 * chunk_threads>();
    const ChunkStage<state>& stage = stages[index];
    ChunkPass<state> pass;
    pass.read(stage.record, kept);
    pass.mix(stage.record, recurrence.is_delta_rule,
             [&](int i) { return stage.values[i][threadIdx.x]; });
    pass.write(stage.record, kept);
    if (++index == ChunkStage<state>::count) index = 0;
    columns.store(pass.results, sequence.first + done, sequence.count - done);
  }
  columns.for_each_kept(kept, sequence.new_slot, 0, [](float own, float& stored) { stored = own; });
}

constexpr int slice_size = 64;

__global__ void __launch_bounds__(chunk_threads)
    run_sliced_chunks(const __grid_constant__ ChunkedRecurrence task) {
  __shared__ ChunkRecord<slice_size> record;
  const Recurrence& recurrence = task.recurrence;
  const Sequence sequence = recurrence.step.sequences[blockIdx.z];
  const ChunkColumns columns(recurrence);
  const int slices = divide_up(recurrence.state_size, slice_size);
  const auto* records = records_of<slice_size>(task, blockIdx.z, blockIdx.y);
  take_turn();
#pragma unroll 1
  for (int done = 0; done < sequence.count; done += chunk_tokens, records += slices) {
    const auto for_each_slice = [&](auto use) {
#pragma unroll 1
      for (int slice = 0; slice < slices; ++slice) {
        ChunkPass<slice_size>::Slice kept = {};
        if (sequence.position + done > 0) {
          columns.for_each_kept(kept, done > 0 ? sequence.new_slot : sequence.slot,
                                slice * slice_size, [](float& own, float stored) { own = stored; });
        }
        __syncthreads();
        for (int i = threadIdx.x; i < sizeof record / 16; i += chunk_threads)
          reinterpret_cast<uint4*>(&record)[i] = reinterpret_cast<const uint4*>(records + slice)[i];
        __syncthreads();
        use(kept, slice * slice_size);
      }
    };
    ChunkPass<slice_size> pass;
    for_each_slice([&](const auto& kept, int) { pass.read(record, kept); });
    pass.mix(record, recurrence.is_delta_rule, [&](int i) {
      const int token = sequence.first + min(done + token_of(i), sequence.count - 1);
      return recurrence.values.row(token)[columns.column(i)];
    });
    for_each_slice([&](auto& kept, int first) {
      pass.write(record, kept);
      columns.for_each_kept(kept, sequence.new_slot, first,
                            [](float own, float& stored) { stored = own; });
    });
    columns.store(pass.results, sequence.first + done, sequence.count - done);
  }
}

bool is_sliced(int size) { return size > Recurrence::longest_in_registers; }

/// Calls `use` with the size of a record's vectors.
template <class Use>
auto with_state_size(int size, Use use) {
  return size <= slice_size || is_sliced(size) ? use(std::integral_constant<int, slice_size>{})
         : size <= 128                         ? use(std::integral_constant<int, 128>{})
                                               : use(std::integral_constant<int, 256>{});
}

}  // namespace

bool suits_chunks(const Recurrence& recurrence, const Hardware& hardware) {
  const int shared_bytes = with_state_size(recurrence.state_size, [](auto state) {
    return sizeof(ChunkStage<state>) * ChunkStage<state>::count;
  });
  return recurrence.step.longest >= 2 * chunk_tokens && recurrence.size >= 16 &&
         recurrence.rates_in_head <= 1 && shared_bytes <= hardware.shared_bytes;
}

int64_t chunk_record_bytes(const Recurrence& recurrence) {
  const int64_t chunks =
      recurrence.step.token_count / chunk_tokens + recurrence.step.sequence_count;
  return chunks * recurrence.heads * with_state_size(recurrence.state_size, [&](auto state) {
           return sizeof(ChunkRecord<state>) * divide_up(recurrence.state_size, state);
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
    const dim3 grid(divide_up(recurrence.size, chunk_warps * 16), recurrence.heads, sequences);
    if (is_sliced(recurrence.state_size))
      return make_launch("recurrence, run sliced chunks", run_sliced_chunks, task, grid,
                         chunk_threads);
    return make_launch("recurrence, run chunks", run_chunks<state>, task, grid, 2 * chunk_threads,
                       sizeof(ChunkStage<state>) * ChunkStage<state>::count);
  });
}

}  // namespace myna::cuda
