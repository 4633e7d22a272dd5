// A set of JSON values with no logic left in it: all of its conditions hold together.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "text/grammar/schema/formula.h"

namespace myna::grammar {

/// All of these hold.
using Conjunction = std::vector<FormulaId>;

struct TextSet {
  std::optional<Expr> within;
  Expr outside = no_text;

  bool is_free() const { return !within && outside == no_text; }
};

struct Shape {
  struct ItemRule {
    Counts positions;
    FormulaId value;
    Counts counts;  ///< For `contained`.
    Place place;
  };
  struct MemberRule {
    Expr names;
    FormulaId value;
  };
  struct Property {
    size_t order = 0;  ///< In the output. Those with no schema of their own come last.
    bool is_required = false;
    Conjunction value;
  };
  struct Unenforced {
    Types types;
    Place place;
  };

  Types types = all_types;

  TextSet strings;
  Counts length;

  TextSet numbers;
  std::optional<Expr> number_spellings;

  std::vector<ItemRule> items, contained;
  Counts item_count;
  std::optional<Place> unique;

  bool lists_properties = false;
  size_t listed_properties = 0;
  std::map<Expr, Property> properties;  ///< By name.
  std::vector<MemberRule> members;      ///< Each holds of all the members that it names.
  std::vector<MemberRule> witnesses;    ///< Each holds of at least one.
  Counts member_count;
  Place min_members_place, max_members_place;

  std::vector<Unenforced> unenforced;

  /// Adds a condition of a kind from `Type` on, other than `Names`.
  void add(Expressions& pool, const Formula& condition);
  /// The shapes in which such a condition is false.
  std::vector<Shape> contradicting(Expressions& pool, const Formula& condition) const;

  Conjunction item_at(uint32_t position) const;
  /// Every item from this position on has the same conditions.
  uint32_t first_uniform_item() const;
  Conjunction member_value(Expressions& pool, Expr name) const;
};

/// Any one of these holds.
using Shapes = std::vector<Shape>;

}  // namespace myna::grammar
