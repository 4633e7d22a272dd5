// Flat tables keyed by two small integers: the merges of BPE, and the edges of a trie.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace myna::tokenizing {

/// Keys and values are not negative.
class PairMap {
 public:
  static constexpr int32_t absent = -1;

  int32_t find(int32_t first, int32_t second) const { return slots_[slot_of(first, second)].value; }

  /// The value of a new key is `absent`, and the caller must set it.
  int32_t& insert(int32_t first, int32_t second) {
    reserve(size_ + 1);
    Slot& slot = slots_[slot_of(first, second)];
    size_ += slot.value == absent;
    slot.first = first;
    slot.second = second;
    return slot.value;
  }

  void reserve(size_t size) {
    if (size + size / 2 < slots_.size()) return;
    const auto old = std::exchange(slots_, std::vector<Slot>(std::bit_ceil(size + size / 2 + 1)));
    for (const Slot& slot : old) {
      if (slot.value != absent) slots_[slot_of(slot.first, slot.second)] = slot;
    }
  }

 private:
  struct Slot {
    int32_t first = 0, second = 0, value = absent;
  };

  size_t slot_of(int32_t first, int32_t second) const {
    const uint64_t key = static_cast<uint64_t>(first) << 24 ^ static_cast<uint64_t>(second);
    const size_t mask = slots_.size() - 1;
    size_t slot = (key * 0x9E3779B97F4A7C15 >> 36) & mask;
    while (slots_[slot].value != absent &&
           (slots_[slot].first != first || slots_[slot].second != second)) {
      slot = (slot + 1) & mask;
    }
    return slot;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  size_t size_ = 0;
};

/// Finds the keys with which a text begins.
class PrefixTrie {
 public:
  void insert(std::string_view key, int32_t value) {
    int32_t node = 0;
    for (const unsigned char byte : key) {
      int32_t& child = edges_.insert(node, byte);
      if (child == PairMap::absent) {
        child = static_cast<int32_t>(values_.size());
        values_.push_back(PairMap::absent);
      }
      node = child;
    }
    values_[node] = value;
  }

  /// Calls `visit(length, value)` for each, shortest first.
  template <class Visit>
  void for_each_prefix(std::string_view text, Visit visit) const {
    int32_t node = 0;
    for (size_t length = 1; length <= text.size(); ++length) {
      node = edges_.find(node, static_cast<unsigned char>(text[length - 1]));
      if (node == PairMap::absent) return;
      if (values_[node] != PairMap::absent) visit(length, values_[node]);
    }
  }

 private:
  PairMap edges_;
  std::vector<int32_t> values_ = {PairMap::absent};
};

}  // namespace myna::tokenizing
