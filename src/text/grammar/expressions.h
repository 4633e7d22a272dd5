// Languages as expressions, and their derivatives: the one form into which every grammar compiles.
//
// The derivative of a language by a byte is what may follow that byte, so it is also the state of a
// matcher. Equal expressions are stored once, which makes a state a small integer and lets its
// transitions be cached. Intersection and difference need no construction of their own.
#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/tokenizer/pair_map.h"

namespace myna::grammar {

using Expr = int32_t;
inline constexpr Expr no_text = 0;     ///< Matches nothing.
inline constexpr Expr empty_text = 1;  ///< Matches only "".

/// A byte, or a token taken whole.
using Symbol = int32_t;
inline constexpr Symbol unnamed_token = 256;
inline constexpr Symbol named_token(int32_t token) { return 257 + token; }
/// The bit `unnamed_token` stands for all tokens.
using SymbolSet = std::bitset<257>;

inline constexpr uint32_t unbounded = UINT32_MAX;

struct Counts {
  uint32_t min = 0;
  uint32_t max = unbounded;

  bool is_free() const { return min == 0 && max == unbounded; }
  bool is_possible() const { return min <= max; }
  bool contains(uint32_t count) const { return count >= min && count <= max; }
  /// What is left once `used` are taken, which must not exceed `max`.
  Counts after(uint32_t used) const {
    return {min > used ? min - used : 0, max == unbounded ? max : max - used};
  }
};

class Expressions {
 public:
  using Clock = std::chrono::steady_clock;

  Expressions();

  Expr bytes(const SymbolSet& set);
  Expr byte_range(unsigned char first, unsigned char last);
  Expr literal(std::string_view text);
  /// That token, or any other one.
  Expr token(Symbol symbol, bool negated);
  Expr sequence(Expr head, Expr tail);
  Expr sequence(std::initializer_list<Expr> parts) { return sequence(std::span(parts)); }
  Expr sequence(std::span<const Expr> parts);
  Expr choice(std::vector<Expr> members);
  Expr optional(Expr part) { return choice({empty_text, part}); }
  Expr repeat(Expr part, Counts counts = {});
  /// Texts of digits, signs and points whose digits spell a multiple of `modulus`.
  Expr multiple_of(uint32_t modulus, uint32_t remainder = 0);

  // The operands of these two must hold neither rules nor tokens.
  Expr both(Expr left, Expr right);
  Expr without(Expr left, Expr right);

  /// A name for an expression that may mention it. One that is never defined matches nothing.
  Expr new_rule();
  void define(Expr rule, Expr body) { nodes_[rule].parts[0] = body; }
  /// Must follow the definitions, before anything that holds a rule is examined. Gives a rule that
  /// can begin with itself, if there is one; the expressions are then unusable.
  std::optional<Expr> resolve_rules();

  Expr derive(Expr from, Symbol symbol) { return derive(from, symbol, 0); }
  bool matches(Expr language, std::string_view text);
  bool is_nullable(Expr language) const { return nodes_[language].nullable; }
  /// Whether any text matches.
  bool is_live(Expr language);
  /// At least the symbols with which a match can begin.
  const SymbolSet& first_symbols(Expr language) const { return sets_[nodes_[language].first]; }

  /// Bytes that no expression tells apart form a class. This gives the lowest byte of each one's.
  const std::array<uint8_t, 256>& class_leaders() const { return leaders_; }

  struct Repetition {
    Expr part;
    uint32_t max;
    Expr rest;  ///< Begins as all that can follow does; `no_text` unless every match starts here.
  };
  /// Some of the repetitions with which a live language begins.
  std::vector<Repetition> leading_repetitions(Expr language) const;

  size_t size() const { return nodes_.size(); }
  /// Forgets all that the roots do not need, and renumbers them.
  void keep_only(std::span<Expr> roots);

  /// Once the pool has grown by that many expressions, or the time has passed, work is an error.
  void limit_growth(size_t expressions) { max_size_ = size() + expressions; }
  void set_deadline(std::optional<Clock::time_point> deadline) { deadline_ = deadline; }
  void check_deadline();

 private:
  enum class Kind : uint8_t {
    Nothing,
    Empty,
    Bytes,     ///< parts: the set
    Token,     ///< symbol, negated
    Multiple,  ///< modulus, remainder
    Sequence,  ///< head, tail
    Choice,    ///< offset and count in `members_`, which are sorted
    Repeat,    ///< part, min, max
    Both,      ///< left, right
    Without,   ///< left, right
    Rule,      ///< body
  };
  enum class Life : uint8_t { Unknown, Live, Dead };

  struct Node {
    Kind kind;
    std::array<int32_t, 3> parts = {};
    bool resolved = false;  ///< `nullable` and `first` are known.
    bool nullable = false;
    Life life = Life::Unknown;
    int32_t first = 0;
  };

  std::span<const Expr> children(const Node& node) const;
  std::span<const int32_t> identity(const Node& node) const;
  size_t slot_of(const Node& node) const;
  void rebuild_slots();
  Expr intern(Node node);
  Expr append(const Node& node);
  int32_t intern_set(const SymbolSet& set);
  void split_classes(const SymbolSet& set);
  void describe(Node& node);
  Life life_from_children(const Node& node) const;

  void find_live_rules();
  std::optional<Expr> describe_from(Expr start, std::vector<bool>& open);

  Expr derive(Expr from, Symbol symbol, int depth);
  Expr derive_afresh(Expr from, Symbol symbol, int depth);
  Expr derive_sequence(Expr from, Symbol symbol, int depth);
  bool search_for_match(Expr start);

  std::vector<Node> nodes_;
  std::vector<Expr> members_;
  std::vector<Expr> slots_;  ///< Open addressing over all nodes but rules; -1 is free.
  std::vector<SymbolSet> sets_;
  std::unordered_map<SymbolSet, int32_t> set_ids_;
  std::array<uint8_t, 256> leaders_ = {};
  tokenizing::PairMap derivatives_;
  Expr first_unresolved_ = 0;
  std::optional<Clock::time_point> deadline_;
  size_t max_size_ = 16'000'000;
  uint32_t work_ = 0;
};

}  // namespace myna::grammar
