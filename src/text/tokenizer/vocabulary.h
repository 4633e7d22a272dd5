// The names of tokens, in flat tables.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace myna::tokenizing {

/// The values are those of GGUF and SentencePiece.
enum class TokenKind : uint8_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

inline constexpr int64_t max_vocabulary_size = 1 << 24;

class Vocabulary {
 public:
  /// Ids may come in any order; those skipped are Unused and have no name. Of two tokens with one
  /// name, the later is found.
  void set(int64_t id, std::string_view name, TokenKind kind = TokenKind::Normal, double score = 0);
  void set_kind(Token token, TokenKind kind) { entries_[token].kind = kind; }
  void set_score(Token token, double score) { entries_[token].score = score; }
  void reserve(size_t tokens);

  int size() const { return static_cast<int>(entries_.size()); }
  bool contains(int64_t id) const { return id >= 0 && id < size(); }
  std::string_view name(Token token) const {
    return {names_.data() + entries_[token].offset, entries_[token].length};
  }
  TokenKind kind(Token token) const { return entries_[token].kind; }
  double score(Token token) const { return entries_[token].score; }
  bool is_special(Token token) const {
    return kind(token) == TokenKind::Control || kind(token) == TokenKind::Unknown;
  }

  /// Whether a model may spell plain text with the token. A special token of one character
  /// qualifies, since that character has no other spelling.
  bool is_ordinary(Token token) const;

  std::optional<Token> find(std::string_view name) const;
  std::optional<Token> find_ordinary(std::string_view name) const;
  /// The token named like <0x0A>.
  std::optional<Token> find_byte(unsigned char byte) const;

 private:
  struct Entry {
    double score = 0;
    uint32_t offset = 0;
    uint32_t length : 24 = 0;
    TokenKind kind : 8 = TokenKind::Unused;
  };

  size_t slot_of(std::string_view name) const;

  std::string names_;
  std::vector<Entry> entries_;
  std::vector<Token> slots_ = std::vector<Token>(16, -1);  ///< Open addressing; -1 is empty.
  size_t used_slots_ = 0;
};

}  // namespace myna::tokenizing
