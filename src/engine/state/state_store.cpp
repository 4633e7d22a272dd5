#include "engine/state/state_store.h"

#include <algorithm>

#include "engine/state/sequence_state.h"

namespace myna {

StateStore::StateStore(const Program& program, const PlanOptions& options, Plan& plan)
    : plan_(plan), max_positions_(options.max_positions), layouts_(program.pools) {
  pools_.push_back({BlockPool(options.slots), slot_bytes(program)});
  for (int pool = 0; pool < pool_count(); ++pool) {
    pools_.push_back({BlockPool(options.pages[pool]), page_bytes(program, pool, options)});
  }
}

bool StateStore::forgets() const {
  return has_slots() || std::any_of(layouts_.begin(), layouts_.end(), [&](const PagePool& layout) {
           return layout.window > 0 && layout.window < max_positions_;
         });
}

int64_t StateStore::window_capacity() const {
  int pages = INT32_MAX;
  for (int pool = 0; pool < pool_count(); ++pool) {
    if (layout(pool).window > 0) pages = std::min(pages, blocks(pool).capacity());
  }
  return int64_t{pages} * page_tokens;
}

int StateStore::first_page_read(int pool, int position) const {
  const int window = layout(pool).window;
  return window > 0 ? std::max(position - window + 1, 0) / page_tokens : 0;
}

std::vector<BlockPlace> StateStore::places(int position) const {
  std::vector<BlockPlace> places;
  if (has_slots()) places.push_back({StateBlock::slots});
  for (int pool = 0; pool < pool_count(); ++pool) {
    for (int page = first_page_read(pool, position); page < pages_for(position); ++page) {
      places.push_back({pool, page});
    }
  }
  return places;
}

size_t StateStore::total_bytes() const {
  size_t bytes = 0;
  for (const Pool& pool : pools_) bytes += pool.blocks.capacity() * pool.block_bytes;
  return bytes;
}

size_t StateStore::used_bytes() const {
  size_t bytes = 0;
  for (const Pool& pool : pools_) bytes += pool.blocks.used() * pool.block_bytes;
  return bytes;
}

int StateStore::distinct_blocks(int pool, std::span<const Claim> claims) const {
  if (claims.size() == 1) return static_cast<int>(claims[0].state->blocks(pool).size());
  std::vector<bool> seen(blocks(pool).capacity());
  int count = 0;
  for (const Claim& claim : claims) {
    for (const int32_t block : claim.state->blocks(pool)) {
      count += !seen[block];
      seen[block] = true;
    }
  }
  return count;
}

size_t StateStore::bytes_held(std::span<const Claim> claims) const {
  size_t bytes = 0;
  for (int pool = StateBlock::slots; pool < pool_count(); ++pool) {
    bytes += distinct_blocks(pool, claims) * block_bytes(pool);
  }
  return bytes;
}

bool StateStore::can_hold(std::span<const Claim> claims) const {
  for (int pool = 0; pool < pool_count(); ++pool) {
    const PagePool& pages = layout(pool);
    if (pages.timeline != Timeline::Own) continue;
    int needed = distinct_blocks(pool, claims);
    for (const Claim& claim : claims) {
      int growth = pages_for(claim.final_length) - pages_for(claim.state->position());
      if (pages.window > 0) {
        const int held = static_cast<int>(claim.state->blocks(pool).size());
        growth = std::min(growth, pages_for(pages.window) + 1 - held);
      }
      needed += std::max(growth, 0);
    }
    if (needed > blocks(pool).capacity()) return false;
  }
  return true;
}

}  // namespace myna
