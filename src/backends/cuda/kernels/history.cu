// The operations whose slot holds the latest tokens: history and the causal convolution.
#include "backends/cuda/kernels/expression.cuh"
#include "backends/cuda/kernels/recurrences.h"

namespace myna::cuda {
namespace {

__global__ void read_history(const __grid_constant__ History history) {
  take_turn();
  const int64_t at = thread_in_grid(), row = at / history.width;
  const int token = static_cast<int>(row / (history.earlier_tokens + 1)),
            column = at % history.width;
  if (token >= history.step.token_count) return;
  const Sequence sequence = history.step.sequences[history.step.token_sequences[token]];
  const int kept = token - sequence.first + row % (history.earlier_tokens + 1);
  const std::byte* from = nullptr;
  if (kept >= history.earlier_tokens) {
    from = history.x.row(sequence.first + kept - history.earlier_tokens);
  } else if (sequence.position > 0) {
    from = history.slots.row(sequence.slot) + int64_t{kept} * history.width * history.element_bytes;
  }
  copy_element(history.output, at, from, column, history.element_bytes);
}

__global__ void keep_history(const __grid_constant__ History history) {
  take_turn();
  const int64_t at = thread_in_grid(), kept = int64_t{history.earlier_tokens} * history.width;
  if (at >= kept) return;
  const Sequence sequence = history.step.sequences[blockIdx.y];
  const int64_t last = (sequence.first + sequence.count - 1) * (kept + history.width);
  copy_element(history.slots.row(sequence.new_slot), at, history.output, last + history.width + at,
               history.element_bytes);
}

/// Only the first run of a sequence reads its slot, so that run can also update it.
MYNA_ANYWHERE int tokens_in_run(const Convolution& convolution) {
  return convolution.taps > 16 ? convolution.taps : 16;
}

/// The usual few taps, with the window in registers.
constexpr int few_taps = 4;

__global__ void convolve_few(const __grid_constant__ Convolution convolution) {
  const Sequence sequence = convolution.step.sequences[blockIdx.z];
  const int channels = convolution.channels,
            channel = min(static_cast<int>(thread_in_grid()), channels - 1);
  const int first = blockIdx.y * tokens_in_run(convolution), unused = few_taps - convolution.taps;
  const float* slot = convolution.slots.row(sequence.slot) + channel - unused * channels;
  float weights[few_taps], kept[few_taps - 1];
#pragma unroll
  for (int tap = 0; tap < few_taps; ++tap) {
    weights[tap] =
        tap >= unused ? convolution.kernel[channel * convolution.taps + tap - unused] : 0;
    if (tap == few_taps - 1) break;
    kept[tap] = first == 0 && sequence.position > 0 && tap >= unused ? slot[tap * channels] : 0;
  }
  take_turn();
  if (thread_in_grid() >= channels || first >= sequence.count) return;

  const auto input = [&](int token) {
    return token >= 0    ? convolution.x.row(sequence.first + token)[channel]
           : token == -1 ? kept[2]
           : token == -2 ? kept[1]
                         : kept[0];
  };
  const auto convolve = [&](auto together) {
    float window[few_taps - 1 + together];
#pragma unroll
    for (int i = 0; i < few_taps - 1 + together; ++i)
      window[i] = input(min(first + i - 3, sequence.count - 1));
#pragma unroll
    for (int i = 0; i < together; ++i) {
      if (first + i >= sequence.count) break;
      float sum = 0;
#pragma unroll
      for (int tap = 0; tap < few_taps; ++tap) sum += weights[tap] * window[i + tap];
      convolution.output[int64_t{sequence.first + first + i} * channels + channel] =
          activate(convolution.activation, sum, 0);
    }
  };
  sequence.count == 1 ? convolve(std::integral_constant<int, 1>{})
                      : convolve(std::integral_constant<int, 16>{});
  float* new_slot = convolution.slots.row(sequence.new_slot) + channel - unused * channels;
  for (int tap = unused; first == 0 && tap < few_taps - 1; ++tap) {
    new_slot[tap * channels] = input(sequence.count + tap - 3);
  }
}

__global__ void convolve_many(const __grid_constant__ Convolution convolution) {
  take_turn();
  const Sequence sequence = convolution.step.sequences[blockIdx.z];
  const int channels = convolution.channels, channel = static_cast<int>(thread_in_grid());
  if (channel >= channels) return;
  const int earlier = convolution.taps - 1, first = blockIdx.y * tokens_in_run(convolution);
  const float* slot = convolution.slots.row(sequence.slot) + channel;
  float* new_slot = convolution.slots.row(sequence.new_slot) + channel;
  const auto input = [&](int token) {
    if (token >= 0) return convolution.x.row(sequence.first + token)[channel];
    return sequence.position > 0 ? slot[int64_t{earlier + token} * channels] : 0;
  };
  for (int token = first; token < min(first + tokens_in_run(convolution), sequence.count);
       ++token) {
    float sum = 0;
    for (int tap = 0; tap <= earlier; ++tap) {
      sum += convolution.kernel[channel * convolution.taps + tap] * input(token + tap - earlier);
    }
    convolution.output[int64_t{sequence.first + token} * channels + channel] =
        activate(convolution.activation, sum, 0);
  }
  for (int tap = 0; first == 0 && tap < earlier; ++tap) {
    new_slot[int64_t{tap} * channels] = input(sequence.count + tap - earlier);
  }
}

}  // namespace

Launch launch_of(const History& history, const Hardware&) {
  const int64_t kept = int64_t{history.earlier_tokens} * history.width;
  if (!history.keeps) {
    return launch_elements("history", read_history, history,
                           history.step.token_count * (kept + history.width));
  }
  Launch launch = launch_elements("history", keep_history, history, kept);
  launch.grid.y = history.step.sequence_count;
  return launch;
}

Launch launch_of(const Convolution& convolution, const Hardware&) {
  Launch launch = launch_elements("causal_convolution",
                                  convolution.taps <= few_taps ? convolve_few : convolve_many,
                                  convolution, convolution.channels);
  launch.grid.y = divide_up(convolution.step.longest, tokens_in_run(convolution));
  launch.grid.z = convolution.step.sequence_count;
  return launch;
}

}  // namespace myna::cuda
