#include "backends/vulkan/state.h"

#include <algorithm>

#include "backends/vulkan/commands.h"
#include "base/error.h"

namespace myna::vulkan {

State::State(const Context& context, const Program& program, const PlanOptions& options)
    : context_(context), options_(options), arena_(context), cache_count_(program.caches.size()) {
  require(options.pages.size() == program.pools.size(), "the plan needs a size for each page pool");
  const auto add = [&](int pool, size_t bytes, int count) {
    arrays_.push_back({pool, bytes, BlockArray(context, arena_, count, round_up(bytes, 16))});
  };
  for (const Cache& cache : program.caches) {
    add(cache.pool, cache_page_bytes(cache, options), options.pages[cache.pool]);
  }
  for (const Slot& slot : program.slots) add(StateBlock::slots, slot_bytes(slot), options.slots);
}

std::vector<StateArray> State::arrays_of(StateBlock block) const {
  require(block.pool >= StateBlock::slots && block.pool < std::ssize(options_.pages),
          "there is no page pool {}", block.pool);
  const int count = block.pool == StateBlock::slots ? options_.slots : options_.pages[block.pool];
  require(block.index >= 0 && block.index < count, "block {} is outside the plan's {}", block.index,
          count);
  std::vector<StateArray> arrays = arrays_;
  std::erase_if(arrays, [&](const StateArray& array) { return array.pool != block.pool; });
  return arrays;
}

void State::copy(StateBlock from, int to) const {
  const std::vector<StateArray> sources = arrays_of(from), targets = arrays_of({from.pool, to});
  if (from.index == to) return;
  Commands commands(context_);
  for (size_t i = 0; i < sources.size(); ++i) {
    commands.copy(sources[i].blocks.block(from.index), targets[i].blocks.block(to),
                  sources[i].bytes);
  }
  commands.run();
}

void State::transfer(StateBlock block, const Buffer& host, size_t bytes, Buffer::Side to) const {
  Commands commands(context_);
  size_t at = 0;
  for (const StateArray& array : arrays_of(block)) {
    require(at + array.bytes <= bytes, "{} bytes are too few for this block of state", bytes);
    const Place stored = array.blocks.block(block.index), staged = host.start() + at;
    to == Buffer::Side::Host ? commands.copy(stored, staged, array.bytes)
                             : commands.copy(staged, stored, array.bytes);
    at += array.bytes;
  }
  require(at == bytes, "this block of state has {} bytes, not {}", at, bytes);
  commands.run();
}

void State::save(StateBlock block, std::span<std::byte> bytes) const {
  const Buffer host(context_, bytes.size(), Buffer::Side::Host);
  transfer(block, host, bytes.size(), Buffer::Side::Host);
  std::copy_n(host.data(), bytes.size(), bytes.begin());
}

void State::restore(StateBlock block, std::span<const std::byte> bytes) const {
  const Buffer host(context_, bytes.size(), Buffer::Side::Host);
  std::copy(bytes.begin(), bytes.end(), host.data());
  transfer(block, host, bytes.size(), Buffer::Side::Device);
}

}  // namespace myna::vulkan
