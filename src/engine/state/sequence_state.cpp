#include "engine/state/sequence_state.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace myna {

SequenceState::SequenceState(StateStore& store) : store_(&store), tables_(store.pool_count()) {}

void SequenceState::swap(SequenceState& other) noexcept {
  std::swap(store_, other.store_);
  std::swap(position_, other.position_);
  std::swap(reserved_, other.reserved_);
  std::swap(source_length_, other.source_length_);
  tables_.swap(other.tables_);
  slots_.swap(other.slots_);
}

std::span<const int32_t> SequenceState::blocks(int pool) const {
  if (pool == StateBlock::slots) return slots_;
  return std::span(tables_[pool].pages).subspan(tables_[pool].first_held);
}

template <class Visit>
void SequenceState::for_each_block(Visit visit) const {
  for (int pool = StateBlock::slots; pool < static_cast<int>(tables_.size()); ++pool) {
    for (const int32_t index : blocks(pool)) visit(StateBlock{pool, index});
  }
}

int SequenceState::earliest_position() const {
  if (store_->has_slots()) return position_;
  int earliest = 0;
  for (int pool = 0; pool < store_->pool_count(); ++pool) {
    const int first = tables_[pool].first_held * page_tokens;
    if (first > 0) earliest = std::max(earliest, first + store_->layout(pool).window - 1);
  }
  return earliest;
}

bool SequenceState::must_copy_last_page(int pool) const {
  return position_ % page_tokens != 0 &&
         store_->blocks(pool).is_shared(tables_[pool].pages[position_ / page_tokens]);
}

bool SequenceState::reserve(int count, bool tentative) {
  const auto pages = static_cast<size_t>(pages_for(position_ + count));
  const size_t slots = store_->has_slots() ? 1 + tentative : 0;
  // A step that was reserved but never ran may have left its copy.
  release_spare_slot();
  BlockPool& free_slots = store_->blocks(StateBlock::slots);
  if (slots > slots_.size() + free_slots.available()) return false;
  for (int pool = 0; pool < store_->pool_count(); ++pool) {
    if (store_->layout(pool).timeline != Timeline::Own) continue;
    const size_t missing = pages - std::min(pages, tables_[pool].pages.size());
    const auto available = static_cast<size_t>(store_->blocks(pool).available());
    if (missing + must_copy_last_page(pool) > available) return false;
  }

  for (int pool = 0; pool < store_->pool_count(); ++pool) {
    if (store_->layout(pool).timeline != Timeline::Own) continue;
    BlockPool& free_pages = store_->blocks(pool);
    std::vector<int32_t>& table = tables_[pool].pages;
    if (must_copy_last_page(pool)) {
      int32_t& page = table[position_ / page_tokens];
      const int32_t shared = std::exchange(page, free_pages.take());
      free_pages.release(shared);
      store_->plan().copy_state({pool, shared}, page);
    }
    while (table.size() < pages) table.push_back(free_pages.take());
  }
  while (slots_.size() < slots) slots_.push_back(free_slots.take());
  if (slots == 2) store_->plan().copy_state({StateBlock::slots, slots_[0]}, slots_[1]);
  reserved_ = count;
  return true;
}

bool SequenceState::reserve_source(int length) {
  if (position_ > 0 || source_length_ > 0) {
    fail(ErrorKind::Internal, "only an empty sequence can take a source");
  }
  const auto follows_source = [&](int pool) {
    return store_->layout(pool).timeline == Timeline::Source;
  };
  for (int pool = 0; pool < store_->pool_count(); ++pool) {
    if (follows_source(pool) && store_->blocks(pool).available() < pages_for(length)) return false;
  }
  if (!reserve(0)) return false;
  for (int pool = 0; pool < store_->pool_count(); ++pool) {
    for (int page = 0; follows_source(pool) && page < pages_for(length); ++page) {
      tables_[pool].pages.push_back(store_->blocks(pool).take());
    }
  }
  source_length_ = length;
  return true;
}

void SequenceState::describe(SequenceStep& step) const {
  step.slot = slots_.empty() ? 0 : slots_[0];
  step.source_length = source_length_;
  step.pages.clear();
  for (const PageTable& table : tables_) step.pages.emplace_back(table.pages);
}

void SequenceState::commit(int count) {
  commit_and_hold(count);
  release_passed_pages();
}

void SequenceState::commit_and_hold(int count) {
  if (count > reserved_ || (count < reserved_ && slots_.size() == 1)) {
    fail(ErrorKind::Internal, "cannot commit {} of a step's {} tokens", count, reserved_);
  }
  // Rows that must be fed again stay until then, for a draft head to read.
  release_pages_after(position_ + count);
  if (slots_.size() == 2) {
    if (count < reserved_) {
      std::swap(slots_[0], slots_[1]);
      count = 0;
    }
    release_spare_slot();
  }
  position_ += count;
  reserved_ = 0;
}

void SequenceState::release_passed_pages() {
  for (int pool = 0; pool < store_->pool_count(); ++pool) {
    if (store_->layout(pool).timeline != Timeline::Own) continue;
    PageTable& table = tables_[pool];
    for (; table.first_held < store_->first_page_read(pool, position_); ++table.first_held) {
      store_->blocks(pool).release(std::exchange(table.pages[table.first_held], -1));
    }
  }
}

void SequenceState::release_spare_slot() {
  if (slots_.size() < 2) return;
  store_->blocks(StateBlock::slots).release(slots_.back());
  slots_.pop_back();
}

void SequenceState::release_pages_after(int position) {
  for (int pool = 0; pool < store_->pool_count(); ++pool) {
    if (store_->layout(pool).timeline != Timeline::Own) continue;
    std::vector<int32_t>& table = tables_[pool].pages;
    for (; static_cast<int>(table.size()) > pages_for(position); table.pop_back()) {
      store_->blocks(pool).release(table.back());
    }
  }
}

void SequenceState::truncate(int position) {
  if (position < earliest_position() || position > position_) {
    fail(ErrorKind::Internal, "a sequence at {} cannot go back to {}", position_, position);
  }
  release_spare_slot();
  release_pages_after(position);
  position_ = position;
  reserved_ = 0;
}

std::optional<SequenceState> SequenceState::fork(int position) const {
  BlockPool& free_slots = store_->blocks(StateBlock::slots);
  if (!slots_.empty() && free_slots.available() == 0) return std::nullopt;
  SequenceState copy(*store_);
  copy.position_ = position_;
  copy.source_length_ = source_length_;
  copy.tables_ = tables_;
  copy.for_each_block([&](StateBlock page) { store_->blocks(page.pool).share(page.index); });
  if (!slots_.empty()) {
    copy.slots_ = {free_slots.take()};
    store_->plan().copy_state({StateBlock::slots, slots_[0]}, copy.slots_[0]);
  }
  copy.truncate(position);
  return copy;
}

void SequenceState::clear() {
  for_each_block([&](StateBlock block) { store_->blocks(block.pool).release(block.index); });
  std::fill(tables_.begin(), tables_.end(), PageTable());
  slots_.clear();
  position_ = reserved_ = source_length_ = 0;
}

std::optional<SequenceState> SequenceState::allocate(StateStore& store, int position) {
  for (int pool = 0; pool < store.pool_count(); ++pool) {
    const int pages = pages_for(position) - store.first_page_read(pool, position);
    if (store.blocks(pool).available() < pages) return std::nullopt;
  }
  if (store.has_slots() && store.blocks(StateBlock::slots).available() == 0) return std::nullopt;

  SequenceState state(store);
  state.position_ = position;
  for (int pool = 0; pool < store.pool_count(); ++pool) {
    const int first = store.first_page_read(pool, position);
    state.tables_[pool] = {std::vector<int32_t>(first, -1), first};
  }
  for (const BlockPlace place : store.places(position)) {
    auto& held = place.pool == StateBlock::slots ? state.slots_ : state.tables_[place.pool].pages;
    held.push_back(store.blocks(place.pool).take());
  }
  return state;
}

StateBlock SequenceState::block_at(BlockPlace place) const {
  const bool is_slot = place.pool == StateBlock::slots;
  return {place.pool, is_slot ? slots_[0] : tables_[place.pool].pages[place.page]};
}

}  // namespace myna
