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
  enum class Worth {
    Passing,  ///< A snapshot inside a message. These are many, so they take only half of the room.
    Lasting,
    Saved,  ///< Lasting, and not to be saved again.
  };

  struct Entry {
    std::vector<Token> tokens;  ///< Those that the state has taken in.
    SequenceState state;
    Worth worth;
    int64_t id;  ///< Changes whenever the tokens do.
  };

  explicit PrefixCache(int max_entries) : max_entries_(max_entries) {}

  bool is_enabled() const { return max_entries_ > 0; }
  int max_passing() const { return max_entries_ / 2; }
  /// The most recently used first.
  const std::list<Entry>& entries() const { return entries_; }

  /// A fork that has taken in as many of the tokens as can be, if that is more than `known`.
  std::optional<SequenceState> resume(std::span<const Token> tokens, int known = 0);
  /// The longest prefix that some entry has too, whether or not it can go back that far.
  int shared_length(std::span<const Token> tokens) const;

  // `tokens` starts with those that the state has taken in.
  void keep(std::span<const Token> tokens, SequenceState state, Worth worth = Worth::Lasting);
  void keep_fork(std::span<const Token> tokens, const SequenceState& state, int position,
                 Worth worth = Worth::Lasting);

  /// Gives up the last page of the least recently used entry, or all of it if it cannot go back.
  /// False if the cache is empty.
  bool shrink();
  /// Drops the entries that are prefixes of these tokens.
  void forget(std::span<const Token> tokens);
  void clear() { entries_.clear(); }

  /// The least recently used entry that is `Lasting`, which becomes `Saved`. Null if there is none.
  const Entry* take_unsaved();
  const Entry* find(int64_t id) const;

 private:
  void make_room(Worth worth);

  int max_entries_;
  int64_t ids_ = 0;
  std::list<Entry> entries_;
};

/// `prefix` must not be empty.
bool begins_with(std::span<const Token> tokens, std::span<const Token> prefix);
/// The length of the common prefix if it is above `known`, and otherwise 0.
int common_length_above(std::span<const Token> a, std::span<const Token> b, int known);

}  // namespace myna
