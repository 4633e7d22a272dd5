#include "backends/vulkan/batch_layout.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/vulkan/context.h"

namespace myna::vulkan {
namespace {

/// `Sequence` of shaders/batch.glsl.
struct SequenceRecord {
  int32_t first_token, count, position, slot, source_length, page_tables, table_length,
      batch_tokens;
};

int32_t word_at(size_t byte) { return static_cast<int32_t>(byte / sizeof(int32_t)); }

}  // namespace

size_t BatchCounts::rows(Rows kind) const {
  if (kind == Rows::None) return 1;
  return kind == Rows::Tokens ? tokens : kind == Rows::Outputs ? outputs : spans;
}

BatchCounts counts_of(const Batch& batch) {
  return {batch.tokens.size(), batch.outputs.size(), batch.spans.size(), batch.sequences.size(),
          batch.embeddings.size()};
}

BatchLayout::BatchLayout(const BatchCounts& counts, const PlanOptions& options)
    : table_length(divide_up(options.max_positions, page_tokens)),
      size(counts.tokens * sizeof(SequenceRecord)) {
  const auto take = [&](size_t bytes) { return std::exchange(size, size + round_up(bytes, 16)); };
  const size_t table_count = counts.sequences * options.pages.size();
  sequences = take(counts.sequences * sizeof(SequenceRecord));
  tables = take(table_count * table_length * sizeof(int32_t));
  token_ids = take(counts.tokens * sizeof(int64_t));
  positions = take(counts.tokens * sizeof(int64_t));
  outputs = take(counts.outputs * sizeof(int64_t));
  spans = take(counts.spans * sizeof(TokenSpan));
  embeddings = take(counts.embedding_values * sizeof(float));
}

void BatchLayout::write(const Batch& batch, std::byte* to) const {
  const auto put = [&](size_t start, size_t index, const auto& value) {
    std::memcpy(to + start + index * sizeof value, &value, sizeof value);
  };
  int32_t token = 0;
  size_t table = 0;
  for (int32_t index = 0; index < std::ssize(batch.sequences); ++index) {
    const SequenceStep& step = batch.sequences[index];
    const auto table_start = [&] { return tables + table * table_length * sizeof(int32_t); };
    const SequenceRecord record{token,
                                step.count,
                                step.position,
                                step.slot,
                                step.source_length,
                                word_at(table_start()),
                                static_cast<int32_t>(table_length),
                                static_cast<int32_t>(batch.tokens.size())};
    put(sequences, index, record);
    for (const std::span<const int32_t> pages : step.pages) {
      const size_t start = table_start();
      ++table;
      for (size_t i = 0; i < std::min(pages.size(), table_length); ++i) put(start, i, pages[i]);
    }
    for (int i = 0; i < step.count; ++i, ++token) {
      put(0, token, record);
      put(token_ids, token, int64_t{batch.tokens[token]});
      put(positions, token, int64_t{step.position} + i);
    }
  }
  for (size_t i = 0; i < batch.outputs.size(); ++i) put(outputs, i, int64_t{batch.outputs[i]});
  for (size_t i = 0; i < batch.spans.size(); ++i) put(spans, i, batch.spans[i]);
  const auto ready_made = std::as_bytes(batch.embeddings);
  std::copy(ready_made.begin(), ready_made.end(), to + embeddings);
}

}  // namespace myna::vulkan
