#include "text/grammar/token_index.h"

#include <algorithm>

namespace myna::grammar {
namespace {

using Pieces = std::vector<std::pair<std::string_view, Token>>;

/// The pieces are sorted.
TokenTrie build_token_trie(const Pieces& pieces) {
  TokenTrie trie;
  std::vector<size_t> path;
  const auto close_down_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) trie.nodes[path.back()].end = trie.nodes.size();
  };
  std::string_view previous;
  for (const auto& [piece, token] : pieces) {
    close_down_to(
        std::mismatch(piece.begin(), piece.end(), previous.begin(), previous.end()).first -
        piece.begin());
    for (auto depth = static_cast<uint32_t>(path.size()); depth < piece.size(); ++depth) {
      path.push_back(trie.nodes.size());
      trie.nodes.push_back({0, static_cast<uint32_t>(trie.tokens.size()), depth,
                            static_cast<unsigned char>(piece[depth])});
    }
    trie.tokens.push_back(token);
    trie.longest_token = std::max(trie.longest_token, piece.size());
    previous = piece;
  }
  close_down_to(0);
  trie.nodes.push_back({0, static_cast<uint32_t>(trie.tokens.size()), 0, 0});
  return trie;
}

/// Counts a last character that is unfinished.
std::optional<uint32_t> plain_length(std::string_view piece) {
  uint32_t length = 0;
  int state = 0;
  for (const unsigned char byte : piece) {
    length += state == 0;
    state = next_plain_state(state, byte);
    if (state < 0 || length > max_plain_length) return {};
  }
  return length;
}

TokenIndex::Tables build_token_tables(const Tokenizer& tokenizer) {
  TokenIndex::Tables tables;
  tables.textual.resize((tokenizer.size() + 63) / 64);
  tables.plain_up_to.assign(max_plain_length + 1, tables.textual);
  const std::vector<Token>& ends = tokenizer.special_tokens().end_of_generation;
  Pieces all, not_plain;
  for (Token token = 0; token < tokenizer.size(); ++token) {
    const std::string_view piece = tokenizer.piece(token);
    if (piece.starts_with('<') && piece.ends_with('>')) tables.bracketed_names[piece] = token;
    if (piece.empty() || tokenizer.is_special(token)) continue;
    if (std::find(ends.begin(), ends.end(), token) == ends.end()) all.emplace_back(piece, token);
  }
  std::sort(all.begin(), all.end());
  for (const auto& [piece, token] : all) {
    allow_token(tables.textual, token);
    if (const auto length = plain_length(piece)) {
      allow_token(tables.plain_up_to[*length], token);
    } else {
      not_plain.emplace_back(piece, token);
    }
  }
  for (uint32_t length = 1; length <= max_plain_length; ++length) {
    for (size_t word = 0; word < tables.textual.size(); ++word) {
      tables.plain_up_to[length][word] |= tables.plain_up_to[length - 1][word];
    }
  }
  tables.all = build_token_trie(all);
  tables.not_plain = build_token_trie(not_plain);
  return tables;
}

}  // namespace

int next_plain_state(int state, unsigned char byte) {
  // States 1 to 3 need that many more bytes. 4 to 7 follow the lead bytes E0, ED, F0 and F4, after
  // which UTF-8 allows less. 8 follows E2, and 9 follows E2 80.
  struct Continuing {
    unsigned char first, last;
    int next;
  };
  constexpr Continuing continuing[] = {{0x80, 0xBF, 0}, {0x80, 0xBF, 1}, {0x80, 0xBF, 2},
                                       {0xA0, 0xBF, 1}, {0x80, 0x9F, 1}, {0x90, 0xBF, 2},
                                       {0x80, 0x8F, 2}};
  if (state == 8) return byte == 0x80 ? 9 : next_plain_state(2, byte);
  // U+2028 and U+2029 are line breaks, which the dot of a regular expression does not match.
  if (state == 9) return byte == 0xA8 || byte == 0xA9 ? -1 : next_plain_state(1, byte);
  if (state > 0) {
    const Continuing& allowed = continuing[state - 1];
    return byte >= allowed.first && byte <= allowed.last ? allowed.next : -1;
  }
  if (byte < 0x20 || byte == '"' || byte == '\\') return -1;
  if (byte < 0x7F) return 0;
  if (byte < 0xC2 || byte > 0xF4) return -1;
  if (byte < 0xE0) return 1;
  if (byte < 0xF0) return byte == 0xE0 ? 4 : byte == 0xED ? 5 : byte == 0xE2 ? 8 : 2;
  return byte == 0xF0 ? 6 : byte == 0xF4 ? 7 : 3;
}

const TokenIndex::Tables& TokenIndex::tables() const {
  std::call_once(built_, [&] { tables_ = build_token_tables(*tokenizer_); });
  return tables_;
}

std::optional<Token> TokenIndex::token_named(std::string_view name) const {
  const auto& names = tables().bracketed_names;
  const auto found = names.find(name);
  return found == names.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace myna::grammar
