// The operations that read or write sequence state. A page is [rows, heads, size].
#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/reference/interpreter.h"

namespace myna::reference {
namespace {

/// Drops the oldest row of a slot of rows, and appends `newest`.
template <class T, class Source>
void push_row(std::span<T> rows, const Source& newest) {
  if (rows.empty()) return;
  std::copy(newest.begin(), newest.end(),
            std::copy(rows.begin() + newest.size(), rows.end(), rows.begin()));
}

}  // namespace

template <class T>
std::span<T> Interpreter::slot(int index, const Task& task) const {
  const std::span values(reinterpret_cast<T*>(state_->slot(index, sequences_[task.row]->slot)),
                         element_count(program_.slots[index].shape));
  if (positions_[task.row] == 0) std::fill(values.begin(), values.end(), T{});
  return values;
}

std::byte* Interpreter::cache_row(int cache, const Task& task, int64_t row) const {
  const Cache& layout = program_.caches[cache];
  const int rows_in_page = page_tokens / layout.stride;
  return state_->page(cache, sequences_[task.row]->pages[layout.pool][row / rows_in_page]) +
         row % rows_in_page * (cache_page_bytes(layout, options_) / rows_in_page);
}

std::vector<float> Interpreter::read_cache_row(int cache, const Task& task, int64_t row) const {
  const Cache& layout = program_.caches[cache];
  std::vector<float> values(static_cast<size_t>(layout.heads) * layout.size);
  format_of(cache_type(layout, options_))
      .decode(cache_row(cache, task, row), std::ssize(values), values.data());
  return values;
}

void Interpreter::run(const op::CacheWrite& write, const Task& task) {
  const Cache& cache = program_.caches[write.cache];
  const int position = positions_[task.row];
  if ((position + 1) % cache.stride != 0) return;
  const Reals x = reals(task, 0);
  const std::vector<float> values(x.begin(), x.end());
  format_of(cache_type(cache, options_))
      .encode(values.data(), nullptr, std::ssize(values),
              cache_row(write.cache, task, position / cache.stride));
}

void Interpreter::run(const op::CacheRead& read, const Task& task) {
  const Cache& cache = program_.caches[read.cache];
  const int position = positions_[task.row];
  const int window = program_.pools[cache.pool].window;
  auto out = task.out.begin();
  for (const Cell index : input(task, 0)) {
    const int64_t row = index.integer;
    if (row >= 0 && row < (position + 1) / cache.stride &&
        (window == 0 || position - ((row + 1) * cache.stride - 1) < window)) {
      const std::vector<float> values = read_cache_row(read.cache, task, row);
      std::transform(values.begin(), values.end(), out, Cell::of);
    }
    out += cache.heads * cache.size;
  }
}

void Interpreter::run(const op::History& history, const Task& task) {
  const Row x = input(task, 0);
  if (task.node.element == Element::Integer) {
    const auto earlier = slot<Cell>(history.slot, task);
    std::copy(x.begin(), x.end(), std::copy(earlier.begin(), earlier.end(), task.out.begin()));
    push_row(earlier, x);
  } else {
    const auto earlier = slot<float>(history.slot, task);
    std::copy(x.begin(), x.end(),
              std::transform(earlier.begin(), earlier.end(), task.out.begin(), Cell::of));
    push_row(earlier, reals(task, 0));
  }
}

void Interpreter::run(const op::Attention& attention, const Task& task) {
  using Mode = op::Attention::Mode;
  const SequenceStep& sequence = *sequences_[task.row];
  const int position = positions_[task.row];
  const int end = attention.mode == Mode::Causal  ? position + 1
                  : attention.mode == Mode::Cross ? sequence.source_length
                                                  : sequence.position + sequence.count;
  std::vector<int> distances;
  std::vector<std::vector<float>> keys;
  std::vector<std::vector<float>> values;
  for (int key = 0; key < end; ++key) {
    if (attention.window != 0 && std::abs(position - key) >= attention.window) continue;
    distances.push_back(position - key);
    keys.push_back(read_cache_row(attention.keys, task, key));
    values.push_back(read_cache_row(attention.values, task, key));
  }

  const Reals query = reals(task, op::Attention::Query);
  const Reals sinks = reals(task, op::Attention::Sinks);
  const Reals slopes = reals(task, op::Attention::Slopes);
  const Reals bias = reals(task, op::Attention::Bias);
  const int64_t heads = task.node.shape[0];
  const int64_t size = task.node.shape[1];
  const int64_t extent = std::ssize(bias) / heads;
  const Cache& key_cache = program_.caches[attention.keys];
  for (int64_t head = 0; head < heads; ++head) {
    const int64_t cache_head = head / (heads / key_cache.heads);
    const double* q = &query[head * key_cache.size];
    Reals scores;
    for (size_t i = 0; i < keys.size(); ++i) {
      double score =
          attention.scale *
          std::inner_product(q, q + key_cache.size, &keys[i][cache_head * key_cache.size], 0.0);
      if (attention.soft_cap != 0)
        score = attention.soft_cap * std::tanh(score / attention.soft_cap);
      if (!slopes.empty()) score -= slopes[head] * std::abs(distances[i]);
      if (!bias.empty()) {
        score +=
            bias[head * extent +
                 std::clamp<int64_t>(int64_t{distances[i]} + attention.bias_origin, 0, extent - 1)];
      }
      scores.push_back(score);
    }
    if (!sinks.empty()) scores.push_back(sinks[head]);
    const double highest = *std::max_element(scores.begin(), scores.end());
    for (double& score : scores) score = std::exp(score - highest);
    const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
    for (int64_t j = 0; j < size; ++j) {
      double sum = 0;
      for (size_t i = 0; i < values.size(); ++i) {
        sum += scores[i] * values[i][cache_head * program_.caches[attention.values].size + j];
      }
      task.out[head * size + j] = Cell::of(sum / total);
    }
  }
}

void Interpreter::run(const op::CausalConvolution& convolution, const Task& task) {
  const Reals x = reals(task, 0);
  const Reals kernel = reals(task, 1);
  const auto earlier = slot<float>(convolution.slot, task);
  const size_t taps = kernel.size() / x.size();
  for (size_t channel = 0; channel < x.size(); ++channel) {
    double sum = 0;
    for (size_t tap = 0; tap < taps; ++tap) {
      sum += kernel[channel * taps + tap] *
             (tap + 1 == taps ? x[channel] : earlier[tap * x.size() + channel]);
    }
    task.out[channel] = Cell::of(sum);
  }
  push_row(earlier, x);
}

void Interpreter::run(const op::SelectiveScan& scan, const Task& task) {
  using enum op::SelectiveScan::Inputs;
  const Reals x = reals(task, X), step = reals(task, Step), a = reals(task, A);
  const Reals b = reals(task, B), c = reals(task, C);
  const auto state = slot<float>(scan.slot, task);
  const int64_t heads_in_group = task.node.shape[0] / input_shape(task, B)[0];
  const int64_t state_size = input_shape(task, B)[1];
  const int64_t rates = input_shape(task, A)[1];
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t head = i / task.node.shape[1];
    const int64_t group = head / heads_in_group * state_size;
    double y = 0;
    for (int64_t n = 0; n < state_size; ++n) {
      const double next =
          std::exp(step[head] * a[head * rates + n % rates]) * state[i * state_size + n] +
          step[head] * x[i] * b[group + n];
      state[i * state_size + n] = static_cast<float>(next);
      y += next * c[group + n];
    }
    task.out[i] = Cell::of(y);
  }
}

void Interpreter::run(const op::DeltaRule& rule, const Task& task) {
  using enum op::DeltaRule::Inputs;
  const Reals query = reals(task, Query), key = reals(task, Key), value = reals(task, Value);
  const Reals decay = reals(task, Decay), beta = reals(task, Beta);
  const auto state = slot<float>(rule.slot, task);
  const int64_t key_size = input_shape(task, Key)[1];
  const int64_t size = task.node.shape[1];
  for (int64_t i = 0; i < std::ssize(value); ++i) {
    const int64_t head = i / size;
    const int64_t first = head % input_shape(task, Key)[0] * key_size;
    float* column = &state[head * key_size * size + i % size];
    const double kept = std::exp(decay[head]);
    double recalled = 0;
    for (int64_t n = 0; n < key_size; ++n) recalled += kept * column[n * size] * key[first + n];
    double y = 0;
    for (int64_t n = 0; n < key_size; ++n) {
      const double next =
          kept * column[n * size] + key[first + n] * beta[head] * (value[i] - recalled);
      column[n * size] = static_cast<float>(next);
      y += next * query[first + n];
    }
    task.out[i] = Cell::of(y);
  }
}

}  // namespace myna::reference
