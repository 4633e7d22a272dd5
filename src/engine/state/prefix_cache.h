// Keeps the states of past sequences, so that a request starts from the longest prefix that some
// state can go back to. Entries share their pages with each other and with running sequences.
#pragma once

#include <list>
#include <span>
#include <vector>

#include "engine/state/sequence_state.h"
#include "text/tokenizer.h"

namespace myna {

class PrefixCache {
 public:
  struct Entry {
    std::vector<Token> tokens;  ///< Those that the state has taken in.
    SequenceState state;
  };

  explicit PrefixCache(int max_entries) : max_entries_(max_entries) {}

  bool is_enabled() const { return max_entries_ > 0; }
  /// The most recently used first.
  const std::list<Entry>& entries() const { return entries_; }

  /// A fork that has taken in as many of the tokens as can be, if that is more than `known`.
  std::optional<SequenceState> resume(std::span<const Token> tokens, int known = 0);
  /// The longest prefix that some entry has too, whether or not it can go back that far.
  int shared_length(std::span<const Token> tokens) const;

  // `tokens` starts with those that the state has taken in.
  void keep(std::span<const Token> tokens, SequenceState state);
  void keep_fork(std::span<const Token> tokens, const SequenceState& state, int position);

  /// Gives up the last page of the least recently used entry, or all of it if it cannot go back.
  /// False if the cache is empty.
  bool shrink();
  /// Drops the entries that are prefixes of these tokens.
  void forget(std::span<const Token> tokens);

 private:
  int max_entries_;
  std::list<Entry> entries_;
};

/// The positions, ascending, at which to keep the state while reading a prompt from `start`, for a
/// model that cannot go back. They lie where later prompts are likely to part from this one: where
/// it parted from the cache at `shared_length`, before special tokens, near its end, and at
/// intervals. The tokenizer may be null.
std::vector<int> snapshot_positions(std::span<const Token> prompt, int start, int shared_length,
                                    const Tokenizer* tokenizer);

}  // namespace myna
