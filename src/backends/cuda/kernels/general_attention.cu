// Attention of any shape in F32 arithmetic. A block takes one query, and goes through the keys in
// runs of one a thread.
#include "backends/cuda/kernels/attention.cuh"

namespace myna::cuda {
namespace {

constexpr int general_threads = 128;

__global__ void general_attention(const __grid_constant__ GeneralAttention general) {
  __shared__ float weights[general_threads];
  const Attention& attention = general.attention;
  const CacheView &keys = attention.keys, &values = attention.values;
  const int token = blockIdx.x, head = blockIdx.y, key_head = head / attention.group();
  const int index = attention.step.token_sequences[token];
  const Sequence sequence = attention.step.sequences[index];
  const int* pages = attention.step.pages(keys.pool, index);
  const int offset = token - sequence.first;
  const KeyRange range = visible_keys(attention, sequence, offset, offset);
  const auto head_of = [&](const CacheView& cache, int key) {
    return cache.at(pages[key / cache_page_tokens], key_head, key % cache_page_tokens);
  };
  take_turn();

  const float* query = general.query.at(token, head);
  float* sums = attention.output.plain.row(token) + head * attention.size;
  float highest = no_score, total = 0;
  for (int first = range.begin; first < range.end; first += general_threads) {
    const int key = first + threadIdx.x;
    float score = -INFINITY;
    if (key < range.end) {
      const std::byte* stored = head_of(keys, key);
      float product = 0;
      for (int i = 0; i < keys.size; ++i) product += query[i] * cached_value(keys.type, stored, i);
      score = score_of(attention, product, token, head, sequence.position + offset - key);
    }
    const float top = fmaxf(highest, reduce_block(score, -INFINITY, Largest{}));
    const float shrink = power_of_two(highest - top);
    weights[threadIdx.x] = power_of_two(score - top);
    total = total * shrink + block_sum(weights[threadIdx.x]);
    highest = top;
    for (int i = threadIdx.x; i < attention.size; i += general_threads) {
      float sum = first == range.begin ? 0 : sums[i] * shrink;
      for (int j = 0; j < min(general_threads, range.end - first); ++j) {
        sum += weights[j] * cached_value(values.type, head_of(values, first + j), i);
      }
      sums[i] = sum;
    }
  }
  for (int i = threadIdx.x; i < attention.size; i += general_threads) {
    const float* gate =
        attention.gate.data ? attention.gate.row(token) + head * attention.size : nullptr;
    sums[i] *= final_factor(attention, head, highest, total) * (gate ? sigmoid(gate[i]) : 1);
  }
}

}  // namespace

Launch launch_of(const GeneralAttention& general, const Hardware&) {
  return make_launch("attention, general", general_attention, general,
                     dim3(general.attention.step.token_count, general.attention.heads),
                     general_threads);
}

}  // namespace myna::cuda
