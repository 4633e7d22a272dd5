#include "backends/host_state.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace myna {
namespace {

void copy_block(std::span<std::byte> to, std::span<const std::byte> from) {
  require(to.size() == from.size(), "a block of state of {} bytes cannot fill one of {}",
          from.size(), to.size());
  if (!to.empty()) std::memmove(to.data(), from.data(), to.size());
}

}  // namespace

HostState::HostState(const Program& program, const PlanOptions& options)
    : stores_(1 + program.pools.size()), slots_(program.slots.size()) {
  require(options.pages.size() == program.pools.size(), "the plan needs a size for each page pool");
  const auto add_part = [&](size_t store, size_t bytes) {
    const Part part{store, stores_[store].block_bytes};
    stores_[store].block_bytes += bytes;
    return part;
  };
  // Wider elements come first, which keeps every part aligned without padding.
  for (const Element element : {Element::Integer, Element::Float}) {
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (program.slots[i].element == element)
        slots_[i] = add_part(0, slot_bytes(program.slots[i]));
    }
  }
  for (const Cache& cache : program.caches) {
    caches_.push_back(add_part(1 + cache.pool, cache_page_bytes(cache, options)));
  }
  for (size_t i = 0; i < stores_.size(); ++i) {
    Store& store = stores_[i];
    store.blocks = i == 0 ? options.slots : options.pages[i - 1];
    store.stride = (store.block_bytes + 63) / 64 * 64;
    // Low numbers are handed out first, so huge pages waste little and save most faults.
    store.memory = PageBuffer(store.stride * store.blocks, PageBuffer::Pages::Huge);
  }
}

std::span<std::byte> HostState::block(StateBlock which) const {
  require(which.pool >= StateBlock::slots && which.pool + 1 < std::ssize(stores_) &&
              which.index >= 0 && which.index < stores_[which.pool + 1].blocks,
          "block {} of pool {} does not exist", which.index, which.pool);
  const size_t store = which.pool + 1;
  return {address({store, 0}, which.index), stores_[store].block_bytes};
}

void HostPlan::copy_state(StateBlock from, int to) {
  copy_block(state_.block({from.pool, to}), state_.block(from));
}

void HostPlan::save_state(StateBlock block, std::span<std::byte> bytes) {
  copy_block(bytes, state_.block(block));
}

void HostPlan::restore_state(StateBlock block, std::span<const std::byte> bytes) {
  copy_block(state_.block(block), bytes);
}

void HostPlan::start_profile() {
  times_.clear();
  profiling_ = true;
}

std::vector<OperationTime> HostPlan::finish_profile() {
  profiling_ = false;
  std::vector<OperationTime> times;
  times.reserve(times_.size());
  for (const auto& [name, time] : times_) times.push_back({name, time.calls, time.seconds});
  std::sort(times.begin(), times.end(), [](auto& a, auto& b) { return a.seconds > b.seconds; });
  return times;
}

void HostPlan::record(std::string_view name, double seconds) {
  OperationTime& time = times_[std::string(name)];
  ++time.calls;
  time.seconds += seconds;
}

}  // namespace myna
