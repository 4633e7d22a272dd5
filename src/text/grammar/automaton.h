// Runs a compiled grammar over tokens. States and their transitions are made as they are met.
#pragma once

#include <array>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/grammar/expressions.h"
#include "text/grammar/token_index.h"

namespace myna::grammar {

struct Compiled {
  std::shared_ptr<const TokenIndex> index;
  Expressions pool;
  Expr root = no_text;
  std::set<Token> named_tokens;
  std::vector<std::string> unenforced;
};

/// Every state that it gives can still reach the end of the grammar; a refusal is `no_text`.
class Automaton {
 public:
  /// The grammar must outlive it.
  explicit Automaton(const Compiled& grammar);

  Expr after_token(Expr state, Token token);
  Expr after_text(Expr state, std::string_view text);
  bool is_complete(Expr state) const { return pool_.is_nullable(state); }

  /// Valid until the next call of any member.
  const TokenMask& allowed_tokens(Expr state);

  /// Bounds the memory of a long output. The states in use may get new numbers.
  void forget_if_large(std::vector<Expr>& states_in_use);

 private:
  /// The offset in `transitions_` of a state's row: the state, then a row for each class of bytes.
  using Row = int32_t;
  static constexpr Row dead_row = 0, unknown_row = -1;

  void clear_caches();
  Expr if_live(Expr state) { return pool_.is_live(state) ? state : no_text; }
  Expr after_bytes(Expr state, std::string_view bytes);
  Row row_of(Expr state);
  Row follow(Row row, unsigned char byte);
  void allow_matching(const TokenTrie& trie, Expr state, TokenMask& mask);

  std::optional<uint32_t> allowed_plain_length(Expr state);
  bool is_any_plain_character(Expr part);
  bool allows_all_plain_text(Expr state);

  const Compiled& grammar_;
  const TokenIndex::Tables& tokens_;
  Expressions pool_;
  size_t kept_expressions_ = 0;

  std::array<uint16_t, 256> columns_ = {};
  size_t row_size_ = 1;
  std::vector<Row> transitions_;
  std::vector<Row> rows_;  ///< By state.
  std::unordered_map<Expr, TokenMask> masks_;
  std::unordered_map<Expr, bool> plain_characters_;
};

}  // namespace myna::grammar
