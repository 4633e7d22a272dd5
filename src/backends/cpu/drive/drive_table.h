// A lookup table that stays on the drive, with its latest rows in memory.
#pragma once

#include <span>

#include "backends/cpu/drive/read_queue.h"
#include "formats/tensor.h"

namespace myna::cpu {

class DriveTable {
 public:
  DriveTable(Tensor table, ReadQueue& queue, size_t cache_bytes);

  /// Gives an encoded row for each id, back to back in `rows`; that of an id outside the table is
  /// not set. Those not in memory are read at the same time. Safe to call from several threads.
  const std::byte* fetch(std::span<const int64_t> ids, std::vector<std::byte>& rows);

 private:
  /// A row has one place in the cache, which it shares with others.
  size_t place_of(int64_t id) const { return static_cast<size_t>(id) % held_.size(); }

  Tensor table_;
  ReadQueue& queue_;
  size_t row_bytes_;
  std::mutex mutex_;
  std::vector<int64_t> held_;  ///< The id in each place, or -1.
  PageBuffer cache_;
};

}  // namespace myna::cpu
