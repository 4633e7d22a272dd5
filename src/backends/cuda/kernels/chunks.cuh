// The record that the two kernels of chunked_recurrence.cu pass on, and products of 16 by 16.
#pragma once

#include "backends/cuda/kernels/recurrences.cuh"
#include "backends/cuda/kernels/tensor_cores.cuh"

namespace myna::cuda {

inline constexpr int chunk_tokens = 16;
inline constexpr int chunk_warps = 4;
inline constexpr int chunk_threads = chunk_warps * warp_lanes;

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

}  // namespace myna::cuda
