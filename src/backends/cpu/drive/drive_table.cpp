#include "backends/cpu/drive/drive_table.h"

#include <algorithm>

namespace myna::cpu {

DriveTable::DriveTable(Tensor table, ReadQueue& queue, size_t cache_bytes)
    : table_(std::move(table)),
      queue_(queue),
      row_bytes_(table_.row_bytes()),
      held_(std::clamp<size_t>(cache_bytes / (row_bytes_ + sizeof(int64_t)), 1, table_.shape[0]),
            -1),
      cache_(held_.size() * row_bytes_) {}

const std::byte* DriveTable::fetch(std::span<const int64_t> ids, std::vector<std::byte>& rows) {
  rows.resize(ids.size() * row_bytes_);
  const auto cached = [&](size_t i) { return cache_.data() + place_of(ids[i]) * row_bytes_; };
  std::vector<size_t> missing;
  std::unique_lock lock(mutex_);
  for (size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] < 0 || ids[i] >= table_.shape[0]) continue;
    if (held_[place_of(ids[i])] == ids[i]) {
      std::copy_n(cached(i), row_bytes_, &rows[i * row_bytes_]);
    } else {
      missing.push_back(i);
    }
  }
  lock.unlock();
  if (missing.empty()) return rows.data();

  ReadTicket ticket;
  try {
    for (const size_t i : missing) {
      queue_.add(ticket, ReadQueue::Urgency::Needed, [&, i](Scratch& scratch) {
        std::copy_n(table_.data->rows(ids[i], 1, scratch.source_rows), row_bytes_,
                    &rows[i * row_bytes_]);
      });
    }
  } catch (const std::bad_alloc&) {
    queue_.wait(ticket);
    throw;
  }
  queue_.wait(ticket);

  lock.lock();
  for (const size_t i : missing) {
    held_[place_of(ids[i])] = ids[i];
    std::copy_n(&rows[i * row_bytes_], row_bytes_, cached(i));
  }
  return rows.data();
}

}  // namespace myna::cpu
