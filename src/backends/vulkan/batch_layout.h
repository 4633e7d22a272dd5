// A batch as shaders read it. Where each part lies depends only on the batch's counts, so one
// recording serves every batch with the same counts.
#pragma once

#include <compare>

#include "backends/device.h"

namespace myna::vulkan {

struct BatchCounts {
  size_t tokens = 0;
  size_t outputs = 0;
  size_t spans = 0;
  size_t sequences = 0;
  size_t embedding_values = 0;
  size_t candidates = 0;  ///< For each row of the first result, in place of the row; or 0.

  /// How many rows a value has; a constant has one.
  size_t rows(Rows kind) const;
  // NOLINTNEXTLINE(modernize-use-nullptr): the check sees the 0 of a generated comparison.
  auto operator<=>(const BatchCounts&) const = default;
};

BatchCounts counts_of(const Batch& batch);

struct BatchLayout {
  BatchLayout(const BatchCounts& counts, const PlanOptions& options);

  void write(const Batch& batch, std::byte* to) const;

  size_t table_length;
  // In bytes. Before these comes, for each token, a copy of its sequence's record.
  size_t sequences;
  size_t tables;
  size_t token_ids;  ///< This and the next two are 64-bit integers.
  size_t positions;
  size_t outputs;
  size_t spans;
  size_t embeddings;
  size_t size;
};

}  // namespace myna::vulkan
