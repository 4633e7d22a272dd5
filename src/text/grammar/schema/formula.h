// A JSON Schema as logic: conjunctions, disjunctions and negations of simple conditions.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "text/grammar/expressions.h"

namespace myna::grammar {

/// An index into `Formulas`, or its complement for the negation.
using FormulaId = int32_t;
inline constexpr FormulaId any_value = 0, no_value = ~any_value;

/// A set of the kinds of JSON value.
using Types = unsigned;
inline constexpr Types null_type = 1, true_type = 2, false_type = 4, integer_type = 8,
                       fraction_type = 16, string_type = 32, array_type = 64, object_type = 128;
inline constexpr Types number_types = integer_type | fraction_type, all_types = 255;

/// A keyword, or with none a whole schema.
struct Place {
  const Json* schema = nullptr;
  std::string_view keyword;
};

struct Formula {
  enum class Kind {
    All,            ///< Of `parts`.
    Any,            ///< Of `parts`.
    Type,           ///< The value is of `types`.
    Strings,        ///< It is among `texts`.
    Length,         ///< Its characters number `counts`.
    Numbers,        ///< It is among `texts`, and is written as one of any `spellings`.
    Items,          ///< Those at `positions` satisfy `value`.
    Contains,       ///< Of those at `positions`, `counts` satisfy `value`.
    ItemCount,      ///< They number `counts`.
    Unique,         ///< No two items are equal.
    Listing,        ///< Always true: the schema's author has listed the properties.
    Property,       ///< The member named `texts`, if present, satisfies `value`.
    Required,       ///< The member named `texts` is present.
    Members,        ///< Those whose names are among `texts` satisfy `value`.
    Names,          ///< The name of each member satisfies `value`.
    MemberCount,    ///< They number `counts`.
    Unenforceable,  ///< A condition that no grammar here can hold.
  };

  Kind kind = Kind::All;
  /// From `Strings` on, the condition is true of all values of other types than these.
  Types types = all_types;
  Place place;
  std::vector<FormulaId> parts;
  Expr texts = no_text;
  std::optional<Expr> spellings;
  FormulaId value = any_value;
  Counts counts;
  Counts positions;
};

using Formulas = std::deque<Formula>;

}  // namespace myna::grammar
