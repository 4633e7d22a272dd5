#include "backends/cuda/batch_buffer.h"

#include <algorithm>
#include <cstring>

namespace myna::cuda {
namespace {

constexpr int header_bytes = 16;
constexpr int64_t most_shallow_keys = 16384;

/// A Step is read-only for kernels, except for the one that draws, and the host fills its own copy
/// through one.
template <class T>
T* writable(const T* pointer) {
  return const_cast<T*>(pointer);
}

}  // namespace

BatchShape shape_of(int entry, const Batch& batch) {
  int longest = 0;
  int64_t keys_read = 0;
  for (const SequenceStep& sequence : batch.sequences) {
    longest = std::max(longest, sequence.count);
    keys_read += int64_t{sequence.count} * sequence.position;
  }
  return {entry,
          static_cast<int>(batch.tokens.size()),
          static_cast<int>(batch.sequences.size()),
          longest,
          static_cast<int>(batch.outputs.size()),
          static_cast<int>(batch.spans.size()),
          batch.candidates,
          static_cast<int>(batch.embeddings.size()),
          longest == 1 || keys_read <= most_shallow_keys};
}

BatchBuffer::BatchBuffer(const PlanOptions& options)
    : pools_(static_cast<int>(options.pages.size())) {
  const size_t table_entries = divide_up(options.max_positions, page_tokens) + 1;
  const size_t bytes =
      Upload::least_bytes + options.max_tokens * (2 * sizeof(int64_t) + sizeof(int)) +
      options.max_outputs * (3 * sizeof(int)) +
      options.max_sequences * (sizeof(Sequence) + pools_ * table_entries * sizeof(int));
  host_ = allocate_pinned(bytes);
  device_ = allocate_device(bytes);
  std::fill_n(host_.get(), header_bytes, std::byte{0});
  copy_to_device(device_.get(), host_.get(), header_bytes);
}

Step BatchBuffer::lay_out(const BatchShape& shape, const std::byte* base) const {
  Step step{shape.tokens, shape.sequences, shape.longest};
  base += header_bytes;
  const auto place = [&]<class T>(const T*& array, int count) {
    array = reinterpret_cast<const T*>(base);
    base += count * sizeof(T);
  };
  place(step.token_ids, shape.tokens);
  place(step.positions, shape.tokens);
  place(step.token_sequences, shape.tokens);
  place(step.outputs, shape.outputs);
  place(step.spans, 2 * shape.spans);
  place(step.sequences, shape.sequences);
  place(step.table_starts, pools_ * shape.sequences);
  place(step.page_tables, 0);
  return step;
}

Step BatchBuffer::step(const BatchShape& shape) const { return lay_out(shape, device_.get()); }

DrawTokens::NextStep BatchBuffer::next_step(const BatchShape& shape, int new_slot) const {
  const Step own = step(shape);
  return {reinterpret_cast<uint32_t*>(device_.get()) + 1, writable(own.token_ids),
          writable(own.positions), writable(own.sequences), new_slot};
}

void BatchBuffer::write(const BatchShape& shape, const Batch& batch, const State& state) {
  const Step step = lay_out(shape, host_.get());
  std::copy(batch.tokens.begin(), batch.tokens.end(), writable(step.token_ids));
  std::copy(batch.outputs.begin(), batch.outputs.end(), writable(step.outputs));
  int* spans = writable(step.spans);
  for (const TokenSpan& span : batch.spans) {
    *spans++ = span.first;
    *spans++ = span.count;
  }
  int* tables = writable(step.page_tables);
  for (int index = 0, token = 0; index < shape.sequences; ++index) {
    const SequenceStep& sequence = batch.sequences[index];
    const int slot = state.place_of(sequence.slot);
    writable(step.sequences)[index] = {token, sequence.count, sequence.position,
                                       slot,  slot,           sequence.source_length};
    for (int i = 0; i < sequence.count; ++i, ++token) {
      writable(step.positions)[token] = sequence.position + i;
      writable(step.token_sequences)[token] = index;
    }
    const size_t needed = divide_up(
        std::max(sequence.position + sequence.count, sequence.source_length), page_tokens);
    for (int pool = 0; pool < pools_; ++pool) {
      const std::span<const int32_t> pages = sequence.pages[pool];
      writable(step.table_starts)[pool * shape.sequences + index] =
          static_cast<int>(tables - step.page_tables);
      tables = std::copy_n(pages.begin(), std::min(pages.size(), needed), tables);
    }
  }
  const auto bytes =
      static_cast<uint32_t>(round_up(reinterpret_cast<std::byte*>(tables) - host_.get(), 16));
  std::memcpy(host_.get(), &bytes, sizeof bytes);
}

}  // namespace myna::cuda
