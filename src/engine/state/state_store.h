// Keeps the books of a plan's pages and slots. Sequences take and return them.
#pragma once

#include <span>
#include <vector>

#include "backends/device.h"
#include "engine/state/block_pool.h"

namespace myna {

class SequenceState;

inline int pages_for(int64_t tokens) {
  return static_cast<int>((tokens + page_tokens - 1) / page_tokens);
}

/// A sequence's slot, or its page for the positions from `page * page_tokens`.
struct BlockPlace {
  int pool;
  int page = 0;
};

/// Wherever a pool's index is taken, `StateBlock::slots` stands for the slots.
class StateStore {
 public:
  /// The plan must outlive the store.
  StateStore(const Program& program, const PlanOptions& options, Plan& plan);
  StateStore(const StateStore&) = delete;
  StateStore& operator=(const StateStore&) = delete;

  Plan& plan() const { return plan_; }
  int max_positions() const { return max_positions_; }
  int pool_count() const { return static_cast<int>(layouts_.size()); }
  const PagePool& layout(int pool) const { return layouts_[pool]; }
  BlockPool& blocks(int pool) { return pools_[pool + 1].blocks; }
  const BlockPool& blocks(int pool) const { return pools_[pool + 1].blocks; }
  size_t block_bytes(int pool) const { return pools_[pool + 1].block_bytes; }

  bool has_slots() const { return block_bytes(StateBlock::slots) > 0; }
  /// True where a sequence cannot go back to every earlier position.
  bool forgets() const;
  /// The tokens that the smallest of the windowed pools has pages for.
  int64_t window_capacity() const;

  /// The first page of a pool that the token at `position` reads.
  int first_page_read(int pool, int position) const;
  /// All that a sequence without a source needs to go on from `position`, which is above 0.
  std::vector<BlockPlace> places(int position) const;

  size_t total_bytes() const;
  size_t used_bytes() const;

  struct Claim {
    const SequenceState* state;
    int final_length;
  };
  /// What these sequences hold now, counting a shared page once.
  size_t bytes_held(std::span<const Claim> claims) const;
  /// Whether they could all grow to their final lengths if no other sequence held a page.
  bool can_hold(std::span<const Claim> claims) const;

 private:
  struct Pool {
    BlockPool blocks;
    size_t block_bytes;
  };

  int distinct_blocks(int pool, std::span<const Claim> claims) const;

  Plan& plan_;
  int max_positions_;
  std::vector<PagePool> layouts_;
  std::vector<Pool> pools_;  ///< The slots come first.
};

}  // namespace myna
