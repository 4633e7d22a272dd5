// Copies the prefix cache to a folder, and brings states back from it after a restart.
//
// Each page or slot is a file, named by a hash of the model and of the tokens that gave it, so the
// turns of a conversation share their files as they share their pages. One more file lists the
// tokens of a state. It is written last, so a state is there whole or not at all.
#pragma once

#include <future>
#include <list>
#include <optional>

#include "engine/saved/cache_folder.h"
#include "engine/saved/saved_prefix.h"
#include "engine/state/prefix_cache.h"

namespace myna {

/// Except where a member says otherwise, a fault of the folder is logged and costs only time.
class SavedCache {
 public:
  SavedCache(CacheFolder folder, std::string fingerprint, StateStore& store, PrefixCache& cache);

  /// Puts in the prefix cache the longest saved prefix of the tokens, if it has more than `known`.
  bool restore(std::span<const Token> tokens, int known);

  /// Hands the next file to a thread that writes it, waiting up to `patience` for the last one.
  /// False once all that the prefix cache holds is saved.
  bool save_some(std::chrono::milliseconds patience);

  // For a folder that holds one conversation. These wait for the files, and throw on a fault.
  /// Saves the states that lead up to the tokens, and then removes all else.
  SavedPrefix save_only(std::span<const Token> tokens);
  SavedPrefix restore_all();

  /// Removes this model's states.
  void clear();

 private:
  struct Prefix {
    std::string name;
    std::vector<Token> tokens;
  };
  struct Part {
    BlockPlace place;
    std::string name;
  };
  struct Saving {
    int64_t entry;
    std::vector<Token> tokens;
    std::vector<Part> missing;
  };

  void read_index();
  /// What a state at `position` needs, from the files of a state that has all the tokens.
  std::vector<Part> parts(std::span<const Token> tokens, int position) const;
  std::string tokens_file_name(std::span<const Token> tokens) const;
  std::vector<std::byte> contents_of(const SequenceState& state, BlockPlace place) const;
  std::optional<SequenceState> read_state(std::span<const Part> parts, int position);
  int length_that_fits(const SequenceState& state) const;
  void begin_saving(const PrefixCache::Entry& entry);
  void write_tokens(std::vector<Token> tokens);
  void write(std::string name, std::vector<std::byte> contents,
             std::vector<std::string> outdated = {});
  void finish_writing();

  CacheFolder folder_;
  std::string fingerprint_;
  StateStore& store_;
  PrefixCache& cache_;
  std::list<Prefix> index_;  ///< The most recently used first.
  std::optional<Saving> saving_;
  bool is_failing_ = false;
  std::future<void> writing_;  ///< Last, so that it is waited for first.
};

}  // namespace myna
