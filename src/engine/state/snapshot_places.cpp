#include "engine/state/snapshot_places.h"

#include <algorithm>
#include <vector>

namespace myna {
namespace {

// Each snapshot ends a step and copies a slot, so they are kept apart and few.
constexpr int least_spacing = 32;
constexpr int lasting_interval = 4096;
constexpr int first_boundaries = 2;
constexpr int last_boundaries = 3;
/// A prompt that grows may tokenize its old end differently.
constexpr int unsettled_tail = 8;

}  // namespace

SnapshotPlaces likely_partings(std::span<const Token> prompt, int start, int shared_length,
                               const Tokenizer* tokenizer) {
  const int length = static_cast<int>(prompt.size());
  std::vector<int> boundaries;
  for (int position = start + least_spacing; position < length; ++position) {
    const bool is_boundary = tokenizer != nullptr && tokenizer->is_special(prompt[position]);
    if (!is_boundary && position < length - unsettled_tail) continue;
    boundaries.push_back(position);
    position += least_spacing - 1;
  }
  if (std::ssize(boundaries) > first_boundaries + last_boundaries) {
    boundaries.erase(boundaries.begin() + first_boundaries, boundaries.end() - last_boundaries);
  }

  SnapshotPlaces places;
  for (const int position : boundaries) {
    // Many turns later, a prompt parts at the end of a system prompt, or where a reply began whose
    // reasoning is now dropped. The other boundaries matter only for the next few turns.
    const bool opens = std::ssize(places) < first_boundaries && start < length / 2;
    const bool closes = position > length - unsettled_tail - least_spacing;
    places[position] = opens || closes ? PrefixCache::Worth::Lasting : PrefixCache::Worth::Passing;
  }
  const auto add_unless_near = [&](int position) {
    const auto later = places.upper_bound(position);
    const int previous = later == places.begin() ? start : std::prev(later)->first;
    if (position - previous >= least_spacing) places[position] = PrefixCache::Worth::Lasting;
  };
  add_unless_near(std::min(shared_length, length - 1));
  for (int position = lasting_interval; position < length; position += lasting_interval) {
    add_unless_near(position);
  }
  return places;
}

void fill_gaps(SnapshotPlaces& places, int start, int spacing, int most) {
  if (places.empty() || most < 1) return;
  const int64_t covered = int64_t{spacing} * most;
  const int64_t stride = spacing * ((places.rbegin()->first - start + covered - 1) / covered);
  int64_t previous = start;
  for (auto next = places.begin(); next != places.end(); previous = (next++)->first) {
    for (int64_t position = previous + stride; position < next->first; position += stride) {
      places.emplace_hint(next, static_cast<int>(position), PrefixCache::Worth::Passing);
    }
  }
}

}  // namespace myna
