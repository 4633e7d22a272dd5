#include "text/grammar/automaton.h"

#include <algorithm>

#include "base/error.h"

namespace myna::grammar {
namespace {

constexpr size_t max_cached_mask_words = size_t{1} << 18;
constexpr size_t max_cached_transitions = size_t{1} << 21;
constexpr size_t max_transitions = size_t{1} << 26;
/// Other requests wait for a mask, so a grammar that needs more than this for one fails alone.
constexpr size_t max_expressions_for_a_mask = 2'000'000;
constexpr size_t max_spare_expressions = 200'000;

bool can_begin_plain_text(const SymbolSet& symbols) {
  for (int byte = 0; byte < 256; ++byte) {
    if (symbols[byte] && next_plain_state(0, byte) >= 0) return true;
  }
  return false;
}

}  // namespace

Automaton::Automaton(const Compiled& grammar)
    : grammar_(grammar), tokens_(grammar.index->tables()), pool_(grammar.pool) {
  const auto& leaders = pool_.class_leaders();
  for (int byte = 0; byte < 256; ++byte) {
    columns_[byte] = leaders[byte] == byte ? row_size_++ : columns_[leaders[byte]];
  }
  clear_caches();
}

void Automaton::clear_caches() {
  kept_expressions_ = pool_.size();
  transitions_.assign(row_size_, dead_row);
  rows_ = {dead_row};
  masks_.clear();
  plain_characters_.clear();
}

void Automaton::forget_if_large(std::vector<Expr>& states_in_use) {
  if (pool_.size() < 2 * kept_expressions_ + max_spare_expressions &&
      transitions_.size() < max_cached_transitions) {
    return;
  }
  pool_.keep_only(states_in_use);
  clear_caches();
}

Expr Automaton::after_bytes(Expr state, std::string_view bytes) {
  for (const unsigned char byte : bytes) state = pool_.derive(state, byte);
  return state;
}

Expr Automaton::after_token(Expr state, Token token) {
  const Tokenizer& tokenizer = grammar_.index->tokenizer();
  if (token < 0 || token >= tokenizer.size()) return no_text;
  const bool is_named = grammar_.named_tokens.contains(token);
  const Expr as_named = is_named ? if_live(pool_.derive(state, named_token(token))) : no_text;
  const std::vector<Token>& ends = tokenizer.special_tokens().end_of_generation;
  if (std::find(ends.begin(), ends.end(), token) != ends.end()) {
    return is_complete(state) || is_complete(as_named) ? empty_text : no_text;
  }
  if (is_named || !has_token(tokens_.textual, token)) return as_named;
  const Expr as_text = after_bytes(state, tokenizer.piece(token));
  return if_live(pool_.choice({as_text, pool_.derive(state, unnamed_token)}));
}

Expr Automaton::after_text(Expr state, std::string_view text) {
  const Tokenizer& tokenizer = grammar_.index->tokenizer();
  while (!text.empty() && state != no_text) {
    pool_.limit_growth(max_expressions_for_a_mask);
    std::optional<Token> named;
    size_t length = 0;
    for (const Token token : grammar_.named_tokens) {
      const std::string_view name = tokenizer.piece(token);
      if (name.size() <= length || !text.starts_with(name)) continue;
      named = token;
      length = name.size();
    }
    // A name that the grammar does not expect here was spelled by other tokens.
    const Expr as_named = named ? if_live(pool_.derive(state, named_token(*named))) : no_text;
    if (as_named != no_text) {
      state = as_named;
      text.remove_prefix(length);
    } else {
      const Expr as_text = after_bytes(state, text.substr(0, 1));
      state = if_live(pool_.choice({as_text, pool_.derive(state, unnamed_token)}));
      text.remove_prefix(1);
    }
  }
  return state;
}

Automaton::Row Automaton::row_of(Expr state) {
  if (state >= std::ssize(rows_)) rows_.resize(2 * pool_.size(), unknown_row);
  if (rows_[state] == unknown_row) {
    require(transitions_.size() < max_transitions, "the grammar is too complex");
    rows_[state] = static_cast<Row>(transitions_.size());
    transitions_.resize(transitions_.size() + row_size_, unknown_row);
    transitions_[rows_[state]] = state;
  }
  return rows_[state];
}

Automaton::Row Automaton::follow(Row row, unsigned char byte) {
  const size_t cell = row + columns_[byte];
  if (transitions_[cell] == unknown_row) {
    const Expr next = pool_.derive(transitions_[row], byte);
    const Row next_row = next == no_text ? dead_row : row_of(if_live(next));
    transitions_[cell] = next_row;
  }
  return transitions_[cell];
}

void Automaton::allow_matching(const TokenTrie& trie, Expr state, TokenMask& mask) {
  std::vector<Row> path(trie.longest_token + 1);
  path[0] = row_of(state);
  for (size_t index = 0; index + 1 < trie.nodes.size();) {
    const TokenTrie::Node node = trie.nodes[index];
    const Row row = path[node.depth];
    Row next = transitions_[row + columns_[node.byte]];
    if (next == unknown_row) next = follow(row, node.byte);
    if (next == dead_row) {
      index = node.end;
      continue;
    }
    path[node.depth + 1] = next;
    const uint32_t end = trie.nodes[++index].first_token;
    for (uint32_t entry = node.first_token; entry < end; ++entry) {
      allow_token(mask, trie.tokens[entry]);
    }
  }
}

/// Whether each plain character is a whole match, and the start of no longer one.
bool Automaton::is_any_plain_character(Expr part) {
  const auto [known, is_new] = plain_characters_.try_emplace(part, false);
  if (!is_new || pool_.is_nullable(part)) return known->second;
  std::vector<std::pair<Expr, int>> seen = {{part, 0}};
  for (size_t index = 0; index < seen.size(); ++index) {
    for (int byte = 0; byte < 256; ++byte) {
      const int reading = next_plain_state(seen[index].second, byte);
      if (reading < 0) continue;
      const std::pair next(pool_.derive(seen[index].first, byte), reading);
      if (next.first == no_text || (reading == 0 && next.first != empty_text)) return false;
      if (reading > 0 && std::find(seen.begin(), seen.end(), next) == seen.end()) {
        seen.push_back(next);
      }
    }
  }
  return known->second = true;
}

/// False also where plain text leads through too many states to check.
bool Automaton::allows_all_plain_text(Expr state) {
  constexpr size_t most_states = 48;
  std::vector<std::pair<Row, int>> seen = {{row_of(state), 0}};
  for (size_t index = 0; index < seen.size(); ++index) {
    std::pair<Row, int> previous = seen[index];
    for (int byte = ' '; byte < 256; ++byte) {
      const int reading = next_plain_state(seen[index].second, byte);
      if (reading < 0) continue;
      const std::pair next(follow(seen[index].first, byte), reading);
      if (next.first == dead_row || seen.size() > most_states) return false;
      if (next != previous && std::find(seen.begin(), seen.end(), next) == seen.end()) {
        seen.push_back(next);
      }
      previous = next;
    }
  }
  return true;
}

/// A length such that the plain tokens allowed are exactly those that do not exceed it.
std::optional<uint32_t> Automaton::allowed_plain_length(Expr state) {
  for (const auto& [part, max, rest] : pool_.leading_repetitions(state)) {
    if (!is_any_plain_character(part)) continue;
    if (max >= max_plain_length) return max_plain_length;
    if (rest != no_text && !can_begin_plain_text(pool_.first_symbols(rest))) return max;
  }
  if (allows_all_plain_text(state)) return max_plain_length;
  return {};
}

const TokenMask& Automaton::allowed_tokens(Expr state) {
  if (const auto known = masks_.find(state); known != masks_.end()) return known->second;
  pool_.limit_growth(max_expressions_for_a_mask);
  TokenMask mask;
  if (pool_.is_live(pool_.derive(state, unnamed_token))) {
    mask = tokens_.textual;
  } else {
    const std::optional<uint32_t> plain = allowed_plain_length(state);
    mask = tokens_.plain_up_to[plain.value_or(0)];
    allow_matching(plain ? tokens_.not_plain : tokens_.all, state, mask);
  }
  const auto decide = [&](Token token) {
    allow_token(mask, token, after_token(state, token) != no_text);
  };
  for (const Token token : grammar_.named_tokens) decide(token);
  for (const Token token : grammar_.index->tokenizer().special_tokens().end_of_generation) {
    decide(token);
  }
  require(std::any_of(mask.begin(), mask.end(), [](uint64_t word) { return word != 0; }),
          "the model has no token for what the grammar needs next");
  if (masks_.size() * mask.size() > max_cached_mask_words) masks_.clear();
  return masks_[state] = std::move(mask);
}

}  // namespace myna::grammar
