#include "backends/cuda/state.h"

#include <numeric>

#include "base/error.h"

namespace myna::cuda {

static_assert(cache_page_tokens == page_tokens);

State::State(const Program& program, const PlanOptions& options) : slot_places_(options.slots + 1) {
  std::iota(slot_places_.begin(), slot_places_.end(), 0);
  require(options.pages.size() == program.pools.size(), "the plan needs a size for each page pool");
  for (const Cache& cache : program.caches) {
    const TensorType type = cache_type(cache, options);
    caches_.push_back({.type = type,
                       .heads = cache.heads,
                       .size = cache.size,
                       .head_bytes = static_cast<int>(format_of(type).bytes(cache.size)),
                       .stride = cache.stride,
                       .page_rows = page_tokens / cache.stride,
                       .pool = cache.pool,
                       .window = program.pools[cache.pool].window});
    const size_t bytes = cache_page_bytes(cache, options);
    arrays_.push_back({cache.pool, options.pages[cache.pool], bytes, bytes});
  }
  for (const Slot& slot : program.slots) {
    const size_t bytes = slot_bytes(slot);
    arrays_.push_back({StateBlock::slots, options.slots, bytes, round_up(bytes, 16)});
  }
  for (Array& array : arrays_) {
    array.offset = bytes_;
    bytes_ += round_up(array.stride * (array.count + (array.pool == StateBlock::slots)),
                       buffer_alignment);
  }
}

CacheView State::cache(int index) const {
  CacheView view = caches_[index];
  view.data = memory_.get() + arrays_[index].offset;
  return view;
}

Slots<std::byte> State::slots(int index) const {
  const Array& array = arrays_[caches_.size() + index];
  return {memory_.get() + array.offset, static_cast<int64_t>(array.stride)};
}

void State::move_to_spare(int slot) {
  if (has_slots()) std::swap(slot_places_[slot], slot_places_.back());
}

std::vector<std::span<std::byte>> State::parts_of(StateBlock block) const {
  std::vector<std::span<std::byte>> parts;
  for (const Array& array : arrays_) {
    if (array.pool != block.pool) continue;
    require(block.index >= 0 && block.index < array.count, "block {} of pool {} does not exist",
            block.index, block.pool);
    const int place = block.pool == StateBlock::slots ? place_of(block.index) : block.index;
    parts.emplace_back(memory_.get() + array.offset + array.stride * place, array.item_bytes);
  }
  require(!parts.empty() || block.pool == StateBlock::slots, "pool {} does not exist", block.pool);
  return parts;
}

}  // namespace myna::cuda
