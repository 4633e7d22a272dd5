// Writing a GGUF file, whole or in parts, a few rows at a time.
#pragma once

#include <functional>

#include "checkpoint/metadata.h"
#include "checkpoint/model_file.h"

namespace myna::gguf {

struct WriteOptions {
  // With any of these, the file is written as PREFIX-00001-of-0000N.gguf and so on.
  int64_t max_part_tensors = 0;
  uint64_t max_part_bytes = 0;  ///< Of tensor data. A larger tensor gets a part of its own.
  int parts = 0;                ///< Exactly so many, with equal shares of the tensors.

  int threads = 1;  ///< That compute the tensors' rows.
  /// Files that must not be replaced.
  std::vector<std::filesystem::path> inputs;
  std::function<void(uint64_t done_bytes, uint64_t total_bytes)> on_progress;
};

/// The size of the file, were it written whole.
uint64_t file_bytes(const Metadata& metadata, const TensorMap& tensors);

/// Nothing appears under a final name until every part is complete. Gives the first part's path.
std::filesystem::path write(const std::filesystem::path& path, const Metadata& metadata,
                            const TensorMap& tensors, const WriteOptions& options = {});

}  // namespace myna::gguf
