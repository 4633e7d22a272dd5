// Hands out the numbers of pages or slots, and counts who holds each.
#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <vector>

namespace myna {

/// The lowest free number goes first, because on a CPU a block takes memory only once it is used.
class BlockPool {
 public:
  explicit BlockPool(int capacity) : capacity_(capacity) {}

  int capacity() const { return capacity_; }
  int used() const { return static_cast<int>(holders_.size() - returned_.size()); }
  int available() const { return capacity_ - used(); }
  bool is_shared(int32_t block) const { return holders_[block] > 1; }

  /// One must be available.
  int32_t take() {
    if (returned_.empty()) {
      holders_.push_back(1);
      return static_cast<int32_t>(holders_.size()) - 1;
    }
    const int32_t block = returned_.top();
    returned_.pop();
    holders_[block] = 1;
    return block;
  }

  void share(int32_t block) { ++holders_[block]; }

  void release(int32_t block) {
    if (--holders_[block] == 0) returned_.push(block);
  }

 private:
  int capacity_;
  std::vector<int> holders_;  ///< For each block that was ever taken.
  std::priority_queue<int32_t, std::vector<int32_t>, std::greater<>> returned_;
};

}  // namespace myna
