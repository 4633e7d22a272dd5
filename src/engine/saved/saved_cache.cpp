#include "engine/saved/saved_cache.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "checkpoint/digest.h"

namespace myna {
namespace {

/// Bounds the memory of the index and the time of a search.
constexpr size_t most_saved_prefixes = 4096;
constexpr std::string_view tokens_file_prefix = "tokens-";
/// Of one conversation. The next prompt parts from it near its end, and a slot can be large.
constexpr size_t most_saved_snapshots = 8;

}  // namespace

SavedCache::SavedCache(CacheFolder folder, std::string fingerprint, StateStore& store,
                       PrefixCache& cache)
    : folder_(std::move(folder)),
      fingerprint_(std::move(fingerprint)),
      store_(store),
      cache_(cache) {
  read_index();
}

void SavedCache::read_index() {
  int foreign = 0;
  for (const std::string& name : folder_.names()) {
    if (!name.starts_with(tokens_file_prefix) || index_.size() == most_saved_prefixes) continue;
    if (!name.substr(tokens_file_prefix.size()).starts_with(fingerprint_)) {
      ++foreign;
      continue;
    }
    try {
      const std::vector<std::byte> bytes = folder_.read(name);
      std::vector<Token> tokens(bytes.size() / sizeof(Token));
      require(!tokens.empty(), "{} lists no tokens", name);
      std::memcpy(tokens.data(), bytes.data(), tokens.size() * sizeof(Token));
      index_.push_back({name, std::move(tokens)});
    } catch (const Error& error) {
      log(LogLevel::Warning, "a saved prompt is not used: {}", error.what());
    }
  }
  if (foreign > 0) {
    log(LogLevel::Info,
        "{} saved prompts in {} are not used: they are from another model, cache type or device",
        foreign, folder_.path().string());
  }
}

std::vector<SavedCache::Part> SavedCache::parts(std::span<const Token> tokens, int position) const {
  const int length = static_cast<int>(tokens.size());
  std::map<int, std::string> name_at_end;
  Digest digest;
  digest.add_text(fingerprint_);
  for (int first = 0; first < position; first += page_tokens) {
    const int count = std::min(page_tokens, length - first);
    digest.add_bytes(std::as_bytes(tokens.subspan(first, count)));
    name_at_end[first + count] = digest.name();
  }
  std::vector<Part> parts;
  for (const BlockPlace place : store_.places(position)) {
    const bool is_slot = place.pool == StateBlock::slots;
    const int end = is_slot ? length : std::min((place.page + 1) * page_tokens, length);
    const std::string kind = is_slot ? "slot" : fmt::format("page{}", place.pool);
    parts.push_back({place, kind + "-" + name_at_end.at(end)});
  }
  return parts;
}

std::string SavedCache::tokens_file_name(std::span<const Token> tokens) const {
  return fmt::format("{}{}-{}", tokens_file_prefix, fingerprint_,
                     Digest().add_bytes(std::as_bytes(tokens)).name());
}

std::vector<std::byte> SavedCache::contents_of(const SequenceState& state, BlockPlace place) const {
  std::vector<std::byte> bytes(store_.block_bytes(place.pool));
  store_.plan().save_state(state.block_at(place), bytes);
  return bytes;
}

bool SavedCache::restore(std::span<const Token> tokens, int known) {
  std::multimap<int, std::list<Prefix>::iterator, std::greater<>> matches;
  for (auto prefix = index_.begin(); prefix != index_.end(); ++prefix) {
    const int length = common_length_above(prefix->tokens, tokens, known);
    if (length == 0 || (store_.has_slots() && length < std::ssize(prefix->tokens))) continue;
    matches.emplace(length, prefix);
  }
  for (const auto& [length, prefix] : matches) {
    const std::vector<Part> needed = parts(prefix->tokens, length);
    const auto is_there = [&](const Part& part) { return folder_.touch(part.name); };
    // Pages may have been trimmed away, or have left the window before they were saved.
    if (!std::all_of(needed.begin(), needed.end(), is_there)) continue;
    try {
      std::optional<SequenceState> state = read_state(needed, length);
      if (!state) return false;
      cache_.keep(tokens, std::move(*state), PrefixCache::Worth::Saved);
      folder_.touch(prefix->name);
      index_.splice(index_.begin(), index_, prefix);
      return true;
    } catch (const Error& error) {
      log(LogLevel::Warning, "a saved prompt is not used: {}", error.what());
    }
  }
  return false;
}

std::optional<SequenceState> SavedCache::read_state(std::span<const Part> parts, int position) {
  std::optional<SequenceState> state;
  while (!(state = SequenceState::allocate(store_, position))) {
    if (!cache_.shrink()) return std::nullopt;
  }
  for (const Part& part : parts) {
    const std::vector<std::byte> bytes = folder_.read(part.name);
    require(bytes.size() == store_.block_bytes(part.place.pool), "{} has the wrong size",
            part.name);
    store_.plan().restore_state(state->block_at(part.place), bytes);
  }
  return state;
}

bool SavedCache::save_some(std::chrono::milliseconds patience) {
  if (writing_.valid() && writing_.wait_for(patience) != std::future_status::ready) return true;
  finish_writing();
  // The entry may have been dropped or replaced meanwhile. Its successor needs most of its files.
  const PrefixCache::Entry* entry = saving_ ? cache_.find(saving_->entry) : nullptr;
  if (entry == nullptr || !saving_) {
    saving_.reset();
    entry = cache_.take_unsaved();
    if (entry != nullptr) begin_saving(*entry);
    return entry != nullptr;
  }
  if (saving_->missing.empty()) {
    write_tokens(std::move(saving_->tokens));
    saving_.reset();
    return true;
  }
  const Part& part = saving_->missing.back();
  write(part.name, contents_of(entry->state, part.place));
  saving_->missing.pop_back();
  return true;
}

int SavedCache::length_that_fits(const SequenceState& state) const {
  const auto bytes_at = [&](int length) {
    uint64_t bytes = CacheFolder::stored_bytes(length * sizeof(Token));
    for (const BlockPlace place : store_.places(length)) {
      bytes += CacheFolder::stored_bytes(store_.block_bytes(place.pool));
    }
    return bytes;
  };
  int length = state.position();
  while (length > 0 && bytes_at(length) > folder_.usable_bytes()) {
    length = (length - 1) / page_tokens * page_tokens;
    if (length < state.earliest_position()) return 0;
  }
  return length;
}

void SavedCache::begin_saving(const PrefixCache::Entry& entry) {
  const int length = length_that_fits(entry.state);
  if (length == 0) return;
  Saving saving{entry.id, {entry.tokens.begin(), entry.tokens.begin() + length}};
  saving.missing = parts(saving.tokens, length);
  std::erase_if(saving.missing, [&](const Part& part) { return folder_.touch(part.name); });
  saving_ = std::move(saving);
  // Others may have written to the folder.
  writing_ = std::async(std::launch::async, [this] { folder_.trim(); });
}

void SavedCache::write_tokens(std::vector<Token> tokens) {
  const auto bytes = std::as_bytes(std::span(tokens));
  const std::string name = tokens_file_name(tokens);
  std::vector<std::string> outdated;
  index_.remove_if([&](const Prefix& prefix) {
    if (prefix.name == name) return true;
    const bool is_covered = !store_.forgets() && begins_with(tokens, prefix.tokens);
    if (is_covered) outdated.push_back(prefix.name);
    return is_covered;
  });
  if (index_.size() == most_saved_prefixes) {
    outdated.push_back(index_.back().name);
    index_.pop_back();
  }
  write(name, {bytes.begin(), bytes.end()}, std::move(outdated));
  index_.push_front({name, std::move(tokens)});
}

void SavedCache::write(std::string name, std::vector<std::byte> contents,
                       std::vector<std::string> outdated) {
  writing_ =
      std::async(std::launch::async, [this, name = std::move(name), contents = std::move(contents),
                                      outdated = std::move(outdated)] {
        folder_.write(name, contents);
        for (const std::string& old : outdated) folder_.remove(old);
        is_failing_ = false;
      });
}

void SavedCache::finish_writing() {
  try {
    if (writing_.valid()) writing_.get();
  } catch (const std::exception& error) {
    if (!is_failing_) log(LogLevel::Warning, "the prefix cache is not saved: {}", error.what());
    is_failing_ = true;
    saving_.reset();
  }
}

SavedPrefix SavedCache::save_only(std::span<const Token> tokens) {
  std::map<int, const SequenceState*, std::greater<>> states;
  for (const PrefixCache::Entry& entry : cache_.entries()) {
    const int length = common_length_above(entry.tokens, tokens, 0);
    if (length == 0 || length < entry.state.earliest_position()) continue;
    if (entry.worth != PrefixCache::Worth::Passing) states[length] = &entry.state;
  }
  require(!states.empty(), "the prefix cache holds nothing of that conversation");
  while (states.size() > (store_.forgets() ? most_saved_snapshots : 1)) {
    states.erase(std::prev(states.end()));
  }

  std::set<std::string> written;
  for (const auto& [length, state] : states) {
    const std::span<const Token> prefix = tokens.first(length);
    for (const Part& part : parts(prefix, length)) {
      const bool is_new = written.insert(part.name).second;
      if (is_new) folder_.write(part.name, contents_of(*state, part.place));
    }
    folder_.write(*written.insert(tokens_file_name(prefix)).first, std::as_bytes(prefix));
  }
  for (const std::string& name : folder_.names()) {
    if (!written.contains(name)) folder_.remove(name);
  }
  folder_.trim();
  return {{tokens.begin(), tokens.begin() + states.begin()->first}, folder_.bytes()};
}

SavedPrefix SavedCache::restore_all() {
  std::list<Prefix> prefixes = index_;
  prefixes.sort([](const Prefix& a, const Prefix& b) { return a.tokens.size() < b.tokens.size(); });
  SavedPrefix restored{.bytes = folder_.bytes()};
  for (Prefix& prefix : prefixes) {
    const int length = static_cast<int>(prefix.tokens.size());
    if (restore(prefix.tokens, length - 1)) restored.tokens = std::move(prefix.tokens);
  }
  require(!restored.tokens.empty(),
          "{} holds no whole state of this model, cache type and device that fits the context",
          folder_.path().string());
  return restored;
}

void SavedCache::clear() {
  finish_writing();
  saving_.reset();
  for (const Prefix& prefix : std::exchange(index_, {})) {
    folder_.remove(prefix.name);
    const int length = static_cast<int>(prefix.tokens.size());
    for (const Part& part : parts(prefix.tokens, length)) folder_.remove(part.name);
  }
}

}  // namespace myna
