// Sequence state in the host's memory, and the part of a plan that manages it.
#pragma once

#include <chrono>
#include <map>

#include "backends/device.h"
#include "base/memory.h"

namespace myna {

/// A page holds its part of every cache of the pool, and a slot its part of every slot, so each is
/// one run of bytes that becomes resident when a sequence first uses it.
class HostState {
 public:
  HostState(const Program& program, const PlanOptions& options);

  std::span<std::byte> block(StateBlock which) const;

  std::byte* page(int cache, int number) const { return address(caches_[cache], number); }
  std::byte* slot(int slot, int number) const { return address(slots_[slot], number); }

 private:
  struct Store {
    PageBuffer memory;
    size_t block_bytes = 0;
    size_t stride = 0;
    int blocks = 0;
  };
  struct Part {
    size_t store;
    size_t offset;
  };

  std::byte* address(const Part& part, int number) const {
    const Store& store = stores_[part.store];
    return store.memory.data() + number * store.stride + part.offset;
  }

  std::vector<Store> stores_;  ///< The slots, then each pool.
  std::vector<Part> caches_;
  std::vector<Part> slots_;
};

/// What the plans that run on the host have in common.
class HostPlan : public Plan {
 public:
  void copy_state(StateBlock from, int to) override;
  void save_state(StateBlock block, std::span<std::byte> bytes) override;
  void restore_state(StateBlock block, std::span<const std::byte> bytes) override;
  void start_profile() override;
  std::vector<OperationTime> finish_profile() override;

 protected:
  HostPlan(const Program& program, const PlanOptions& options) : state_(program, options) {}

  const HostState& state() const { return state_; }

  template <class Work>
  void timed(std::string_view name, Work&& work) {
    if (!profiling_) return work();
    const auto start = std::chrono::steady_clock::now();
    work();
    record(name, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }

 private:
  void record(std::string_view name, double seconds);

  HostState state_;
  bool profiling_ = false;
  std::map<std::string, OperationTime, std::less<>> times_;
};

}  // namespace myna
