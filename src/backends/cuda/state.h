// The pages and slots of all sequences, in the device's memory.
#pragma once

#include <span>
#include <vector>

#include "backends/cuda/kernels/operands.h"
#include "backends/cuda/runtime.h"
#include "backends/device.h"

namespace myna::cuda {

class State {
 public:
  /// Only lays the state out.
  State(const Program& program, const PlanOptions& options);

  size_t bytes() const { return bytes_; }
  void allocate() { memory_ = allocate_device(bytes_); }

  CacheView cache(int index) const;
  Slots<std::byte> slots(int index) const;

  /// There is one slot more than was asked for, and slots move. These give places among all of
  /// them.
  int place_of(int slot) const { return has_slots() ? slot_places_[slot] : 0; }
  int spare_place() const { return slot_places_.back(); }
  /// After a step has left this slot's state in the spare place.
  void move_to_spare(int slot);

  /// The runs of memory that make up a page or a slot. Throws if it does not exist.
  std::vector<std::span<std::byte>> parts_of(StateBlock block) const;

 private:
  /// All pages of a cache, or all instances of a slot.
  struct Array {
    int pool;
    int count;
    size_t item_bytes;
    size_t stride;
    size_t offset = 0;
  };

  bool has_slots() const { return arrays_.size() > caches_.size(); }

  std::vector<CacheView> caches_;
  std::vector<Array> arrays_;     ///< Those of the caches, and then those of the slots.
  std::vector<int> slot_places_;  ///< The last is the spare one.
  size_t bytes_ = 0;
  DeviceMemory memory_;
};

}  // namespace myna::cuda
