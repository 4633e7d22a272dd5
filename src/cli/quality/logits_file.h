// llama-perplexity's file of a base model's predictions: the tokens, and then for each scored
// position a step, a floor, and a 16-bit code for each token's log-probability.
#pragma once

#include "base/file.h"
#include "base/pending_file.h"
#include "cli/quality/chunks.h"

namespace myna::quality {

/// Only the second half of a chunk is scored, so that each prediction has context.
inline int first_scored(int chunk_length) { return chunk_length / 2; }
inline int scored_count(int chunk_length) { return chunk_length - 1 - first_scored(chunk_length); }

class LogitsWriter {
 public:
  LogitsWriter(const std::filesystem::path& path, const Chunks& chunks, int vocabulary_size);

  void add(std::span<const float> log_probabilities);
  void commit() { file_.commit(); }

 private:
  PendingFile file_;
};

class LogitsFile {
 public:
  explicit LogitsFile(const std::filesystem::path& path);

  const Chunks& chunks() const { return chunks_; }
  int vocabulary_size() const { return vocabulary_size_; }

  /// Records count through all chunks.
  void read(int64_t record, std::span<float> log_probabilities) const;

 private:
  MappedFile file_;
  Chunks chunks_;
  int vocabulary_size_ = 0;
  std::span<const std::byte> records_;
};

}  // namespace myna::quality
