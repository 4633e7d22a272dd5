// What a model remembers of one sequence: its pages in each pool, and its slot. Attention, windowed
// and recurrent models differ only in the positions to which a state can go back.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/state/state_store.h"

namespace myna {

/// Holds its blocks until it is destroyed, which must be before its store is. A page may be shared
/// with forks, and is copied before it is written.
class SequenceState {
 public:
  /// An empty sequence, which holds nothing yet.
  explicit SequenceState(StateStore& store);
  ~SequenceState() { clear(); }
  SequenceState(SequenceState&& other) noexcept : store_(other.store_) { swap(other); }
  SequenceState& operator=(SequenceState&& other) noexcept {
    swap(other);
    other.clear();
    return *this;
  }

  /// How many tokens it has taken in.
  int position() const { return position_; }
  int source_length() const { return source_length_; }
  /// It can go back to any position from this one on.
  int earliest_position() const;

  /// Makes room for a step of `count` tokens, or changes nothing and gives false. A tentative step
  /// may be committed in part, which for a recurrent model takes a second slot.
  bool reserve(int count, bool tentative = false);
  /// The same for an encoder's tokens, which are all read in one step.
  bool reserve_source(int length);
  /// Fills in everything but the position and the count.
  void describe(SequenceStep& step) const;

  /// After the step, keeps its first `count` tokens. A recurrent state keeps all or none, so the
  /// caller must see from `position` which of them to feed again.
  void commit(int count);
  /// The same, but a windowed state can go back into the step until `release_passed_pages`.
  void commit_and_hold(int count);
  /// Gives up the pages that have fallen out of a window.
  void release_passed_pages();

  /// `position` is from `earliest_position()` to `position()`.
  void truncate(int position);
  /// A second sequence with the tokens before `position`, or nothing if no slot is free for it.
  std::optional<SequenceState> fork(int position) const;
  void clear();

  /// A sequence that holds `StateStore::places(position)`, for the caller to fill. Nothing if the
  /// store lacks room.
  static std::optional<SequenceState> allocate(StateStore& store, int position);
  StateBlock block_at(BlockPlace place) const;

  /// The blocks that it holds in a pool, or among the slots.
  std::span<const int32_t> blocks(int pool) const;

 private:
  struct PageTable {
    std::vector<int32_t> pages;
    int first_held = 0;  ///< Pages before this one fell out of the window, and are -1.
  };

  void swap(SequenceState& other) noexcept;
  bool must_copy_last_page(int pool) const;
  void release_spare_slot();
  void release_pages_after(int position);
  template <class Visit>
  void for_each_block(Visit visit) const;

  StateStore* store_;
  int position_ = 0;
  int reserved_ = 0;
  int source_length_ = 0;
  std::vector<PageTable> tables_;
  /// Empty, or the slot, or during a tentative step the slot and its copy from before.
  std::vector<int32_t> slots_;
};

}  // namespace myna
