// Where a model that cannot go back keeps its state while it reads a prompt.
#pragma once

#include <map>
#include <span>

#include "engine/state/prefix_cache.h"

namespace myna {

/// By position. A step ends at each.
using SnapshotPlaces = std::map<int, PrefixCache::Worth>;

/// Where later prompts are likely to part from this one, which is read from `start`: where it
/// parted from the cache at `shared_length`, before special tokens, near its end, and at long
/// intervals. The tokenizer may be null.
SnapshotPlaces likely_partings(std::span<const Token> prompt, int start, int shared_length,
                               const Tokenizer* tokenizer);

/// Adds passing places between the others, `spacing` apart, or a multiple of that if more than
/// `most` would be needed.
void fill_gaps(SnapshotPlaces& places, int start, int spacing, int most);

}  // namespace myna
