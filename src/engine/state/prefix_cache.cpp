#include "engine/state/prefix_cache.h"

#include <algorithm>

namespace myna {
namespace {

bool covers(const PrefixCache::Entry& entry, const PrefixCache::Entry& other) {
  return entry.state.earliest_position() <= other.state.earliest_position() &&
         begins_with(entry.tokens, other.tokens);
}

}  // namespace

bool begins_with(std::span<const Token> tokens, std::span<const Token> prefix) {
  // Prompts share their starts far more often than their ends.
  return prefix.size() <= tokens.size() && prefix.back() == tokens[prefix.size() - 1] &&
         std::equal(prefix.begin(), prefix.end(), tokens.begin());
}

int common_length_above(std::span<const Token> a, std::span<const Token> b, int known) {
  if (std::min(std::ssize(a), std::ssize(b)) <= known || a[known] != b[known]) return 0;
  const auto length = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  return length > known ? static_cast<int>(length) : 0;
}

std::optional<SequenceState> PrefixCache::resume(std::span<const Token> tokens, int known) {
  auto best = entries_.end();
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    const int length = common_length_above(entry->tokens, tokens, known);
    if (length == 0 || length < entry->state.earliest_position()) continue;
    best = entry;
    known = length;
  }
  if (best == entries_.end()) return std::nullopt;
  entries_.splice(entries_.begin(), entries_, best);
  std::optional<SequenceState> fork = best->state.fork(known);
  if (fork) fork->release_passed_pages();
  return fork;
}

int PrefixCache::shared_length(std::span<const Token> tokens) const {
  int longest = 0;
  for (const Entry& entry : entries_) {
    longest = std::max(longest, common_length_above(entry.tokens, tokens, longest));
  }
  return longest;
}

void PrefixCache::keep(std::span<const Token> tokens, SequenceState state, Worth worth) {
  if (!is_enabled() || state.position() == 0) return;
  state.truncate(state.position());
  Entry added{{tokens.begin(), tokens.begin() + state.position()}, std::move(state), worth, ++ids_};
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (!covers(*entry, added)) continue;
    if (entry->worth == Worth::Passing && worth != Worth::Passing) entry->worth = Worth::Lasting;
    return entries_.splice(entries_.begin(), entries_, entry);
  }
  entries_.remove_if([&](const Entry& entry) {
    if (!covers(added, entry)) return false;
    if (worth == Worth::Passing && entry.worth != Worth::Passing) added.worth = Worth::Lasting;
    return true;
  });
  make_room(added.worth);
  entries_.push_front(std::move(added));
}

void PrefixCache::keep_fork(std::span<const Token> tokens, const SequenceState& state, int position,
                            Worth worth) {
  if (!is_enabled() || position == 0) return;
  if (worth == Worth::Passing && max_passing() < 2) return;
  // The fork may need the slot of the entry that it replaces.
  make_room(worth);
  if (auto fork = state.fork(position)) keep(tokens, std::move(*fork), worth);
}

void PrefixCache::make_room(Worth worth) {
  const auto is_passing = [](const Entry& entry) { return entry.worth == Worth::Passing; };
  const auto passing = std::count_if(entries_.begin(), entries_.end(), is_passing);
  const bool is_full = std::ssize(entries_) == max_entries_;
  // Passing entries give way to lasting ones, down to half of their share.
  if ((worth == Worth::Passing && passing >= max_passing()) ||
      (is_full && passing > max_passing() / 2)) {
    entries_.erase(std::prev(std::find_if(entries_.rbegin(), entries_.rend(), is_passing).base()));
  } else if (is_full) {
    entries_.pop_back();
  }
}

const PrefixCache::Entry* PrefixCache::take_unsaved() {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (entry->worth != Worth::Lasting) continue;
    entry->worth = Worth::Saved;
    return &*entry;
  }
  return nullptr;
}

const PrefixCache::Entry* PrefixCache::find(int64_t id) const {
  for (const Entry& entry : entries_) {
    if (entry.id == id) return &entry;
  }
  return nullptr;
}

bool PrefixCache::shrink() {
  if (entries_.empty()) return false;
  Entry& oldest = entries_.back();
  const int position = (oldest.state.position() - 1) / page_tokens * page_tokens;
  if (position == 0 || position < oldest.state.earliest_position()) {
    entries_.pop_back();
  } else {
    oldest.state.truncate(position);
    oldest.tokens.resize(position);
    oldest.id = ++ids_;
  }
  return true;
}

void PrefixCache::forget(std::span<const Token> tokens) {
  entries_.remove_if([&](const Entry& entry) { return begins_with(tokens, entry.tokens); });
}

}  // namespace myna
