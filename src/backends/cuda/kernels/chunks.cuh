// The record that the two kernels of chunked_recurrence.cu pass on, and how a warp takes its
// columns of the state, as rows of 16 by 16 sums, through a chunk.
#pragma once

#include "backends/cuda/kernels/recurrences.cuh"
#include "backends/cuda/kernels/tensor_cores.cuh"

namespace myna::cuda {

inline constexpr int chunk_tokens = 16;
inline constexpr int chunk_warps = 4;
inline constexpr int chunk_threads = chunk_warps * warp_lanes;

/// One chunk of one head, or one slice of that; only the last slice has T and P. Rows are padded
/// against bank conflicts.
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
  return reinterpret_cast<ChunkRecord<state>*>(task.records) +
         (head * chunks + step.sequences[sequence].first / chunk_tokens + sequence) *
             divide_up(task.recurrence.state_size, state);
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

/// What one chunk does to a warp's columns: `read` each slice, `mix`, and `write` each slice.
template <int state>
class ChunkPass {
 public:
  using Slice = float[state / 16][8];
  float results[8] = {};

  __device__ __forceinline__ void read(const ChunkRecord<state>& record, const Slice& kept) {
#pragma unroll
    for (int i = 0; i < state / 16; ++i) {
      as_operand(kept[i], operand_);
      multiply_rows(recalled_, operand_, record.keys, i * 16);
      multiply_rows(results, operand_, record.queries, i * 16);
    }
  }

  /// `value_of(i)` gives the value that goes with element i of the sums.
  template <class Values>
  __device__ __forceinline__ void mix(const ChunkRecord<state>& record, bool is_delta_rule,
                                      Values value_of) {
    float written[8] = {};
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float value = value_of(i), from_start = record.from_start[token_of(i)];
      results[i] *= from_start;
      recalled_[i] = value - recalled_[i] * from_start;
      if (!is_delta_rule) written[i] = value * record.steps[token_of(i)];
    }
    if (is_delta_rule) {
      as_operand(recalled_, operand_);
      multiply_rows(written, operand_, record.solver, 0);
    }
    as_operand(written, operand_);
    multiply_rows(results, operand_, record.mixer, 0);
#pragma unroll
    for (int i = 0; i < 8; ++i) written[i] *= record.to_end[token_of(i)];
    as_operand(written, operand_);
  }

  __device__ __forceinline__ void write(const ChunkRecord<state>& record, Slice& kept) const {
    const float whole = record.from_start[chunk_tokens - 1];
#pragma unroll
    for (int i = 0; i < state / 16; ++i) {
      uint32_t keys[4];
      load_matrices_transposed(keys,
                               &record.keys[lane_index() % 16][i * 16 + lane_index() / 16 * 8]);
#pragma unroll
      for (float& sum : kept[i]) sum *= whole;
      multiply_add(kept[i], operand_, keys[0], keys[1]);
      multiply_add(kept[i] + 4, operand_, keys[2], keys[3]);
    }
  }

 private:
  float recalled_[8] = {};
  uint32_t operand_[4];
};

/// The elements of a lane's 16 by 16 sums, as places in rows of tokens.
class ChunkColumns {
 public:
  __device__ __forceinline__ explicit ChunkColumns(const Recurrence& recurrence)
      : recurrence_(recurrence),
        first_((blockIdx.x * chunk_warps + warp_index() % chunk_warps) * 16 + lane_index() / 4) {}

  __device__ __forceinline__ bool exists(int i) const {
    return first_ + i % 4 / 2 * 8 < recurrence_.size;
  }
  __device__ __forceinline__ int column(int i) const {
    return blockIdx.y * recurrence_.size + (exists(i) ? first_ + i % 4 / 2 * 8 : 0);
  }

  /// Calls `use(own, stored)` for the lane's part of the slice that starts at `first`.
  template <int sixteens, class Use>
  __device__ __forceinline__ void for_each_kept(float (&kept)[sixteens][8], int slot, int first,
                                                Use use) const {
#pragma unroll
    for (int i = 0; i < sixteens * 8; ++i) {
      const int index = first + i / 8 * 16 + token_of(i % 8);
      float* stored = recurrence_.slots.row(slot) + int64_t{column(i)} * recurrence_.state_size;
      if (exists(i) && index < recurrence_.state_size) use(kept[i / 8][i % 8], stored[index]);
    }
  }

  /// Of the chunk that starts at `token`, from which there are `left` more.
  __device__ __forceinline__ void store(const float (&results)[8], int token, int left) const {
    const int width = recurrence_.heads * recurrence_.size;
    float* output = recurrence_.output + int64_t{token} * width;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (exists(i) && token_of(i) < left) output[token_of(i) * width + column(i)] = results[i];
    }
  }

 private:
  const Recurrence& recurrence_;
  int first_;
};

}  // namespace myna::cuda
