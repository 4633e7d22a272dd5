// A vocabulary, arranged for finding every token that may come next.
//
// A walk over the trie of all tokens is quick where most bytes are refused. Inside a string nearly
// all are allowed, so the *plain* tokens (short, with no quote, backslash or control character) are
// kept as ready masks, and a second trie holds the few others.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace myna::grammar {

using TokenMask = std::vector<uint64_t>;

inline void allow_token(TokenMask& mask, Token token, bool allowed = true) {
  const uint64_t bit = uint64_t{1} << token % 64;
  mask[token / 64] = allowed ? mask[token / 64] | bit : mask[token / 64] & ~bit;
}

inline bool has_token(const TokenMask& mask, Token token) {
  return mask[token / 64] >> token % 64 & 1;
}

/// The most characters in a plain token.
inline constexpr uint32_t max_plain_length = 24;

/// Reads plain text byte by byte. State 0 lies between characters; -1 means that it is not plain.
int next_plain_state(int state, unsigned char byte);

struct TokenTrie {
  struct Node {
    uint32_t end;          ///< The index after its descendants, which follow it.
    uint32_t first_token;  ///< Those that end here run up to the next node's first.
    uint32_t depth : 24;   ///< 0 for a first byte.
    uint32_t byte : 8;
  };

  std::vector<Node> nodes;  ///< The last one only closes the list.
  std::vector<Token> tokens;
  size_t longest_token = 0;
};

class TokenIndex {
 public:
  struct Tables {
    /// The tokens that stand for their text: not special, not empty, and not ending a reply.
    TokenMask textual;
    TokenTrie all, not_plain;
    std::vector<TokenMask> plain_up_to;  ///< By their most characters.
    std::map<std::string_view, Token> bracketed_names;
  };

  explicit TokenIndex(std::shared_ptr<const Tokenizer> tokenizer)
      : tokenizer_(std::move(tokenizer)) {}

  const Tokenizer& tokenizer() const { return *tokenizer_; }
  /// Built on first use, as most runs have no grammar.
  const Tables& tables() const;
  /// For a name in angle brackets.
  std::optional<Token> token_named(std::string_view name) const;

 private:
  std::shared_ptr<const Tokenizer> tokenizer_;
  mutable std::once_flag built_;
  mutable Tables tables_;
};

}  // namespace myna::grammar
