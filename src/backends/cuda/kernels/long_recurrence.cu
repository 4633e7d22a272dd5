// The scan and the delta rule, token by token, for a state too long for registers. A warp takes one
// column, which stays in its slot; each lane only ever reads back what it has written itself.
#include "backends/cuda/kernels/recurrences.cuh"

namespace myna::cuda {
namespace {

constexpr int long_warps = 8;

__global__ void recur_in_memory(const __grid_constant__ Recurrence task) {
  take_turn();
  const Sequence sequence = task.step.sequences[blockIdx.y];
  const int width = task.heads * task.size, column = blockIdx.x * long_warps + warp_index();
  if (column >= width) return;
  const int head = column / task.size, size = task.state_size;
  const float* before = task.slots.row(sequence.slot) + int64_t{column} * size;
  float* state = task.slots.row(sequence.new_slot) + int64_t{column} * size;
  for (int i = lane_index(); i < size; i += warp_lanes)
    state[i] = sequence.position > 0 ? before[i] : 0;

  for (int token = sequence.first; token < sequence.first + sequence.count; ++token) {
    const float* key = task.keys.at(token, key_head_of(task, head));
    const float* query = task.queries.at(token, key_head_of(task, head));
    const float value = task.values.row(token)[column];
    const float decay = scalar_of(task.decay, task.decay.x.row(token)[head], head);
    const float* rates = task.rates + int64_t{head} * task.rates_in_head;
    const float kept = expf(task.is_delta_rule ? decay : decay * rates[0]);
    float written = value * decay;
    if (task.is_delta_rule) {
      float recalled = 0;
      for (int i = lane_index(); i < size; i += warp_lanes) recalled += state[i] * key[i];
      written = scalar_of(task.beta, task.beta.x.row(token)[head], head) *
                (value - kept * reduce_lanes(recalled, Sum{}));
    }
    float result = 0;
    for (int i = lane_index(); i < size; i += warp_lanes) {
      state[i] =
          state[i] * (task.rates_in_head > 1 ? expf(decay * rates[i]) : kept) + key[i] * written;
      result += state[i] * query[i];
    }
    result = reduce_lanes(result, Sum{});
    if (lane_index() == 0) task.output[int64_t{token} * width + column] = result;
  }
}

}  // namespace

Launch launch_of(const LongRecurrence& task, const Hardware&) {
  const Recurrence& recurrence = task.recurrence;
  return make_launch("recurrence, long state", recur_in_memory, recurrence,
                     dim3(divide_up(recurrence.heads * recurrence.size, long_warps),
                          recurrence.step.sequence_count),
                     long_warps * warp_lanes);
}

}  // namespace myna::cuda
