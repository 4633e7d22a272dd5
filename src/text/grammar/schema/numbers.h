// Sets of numbers, as languages of decimals with no exponent.
//
// A set is exact only on the texts that `decimals` gives, so it is used in intersection with them.
#pragma once

#include <string>
#include <string_view>

#include "text/grammar/expressions.h"

namespace myna::grammar {

struct Decimal {
  bool negative = false;
  std::string whole;     ///< "0", or with no zero in front.
  std::string fraction;  ///< With no zero at the end.

  /// From a text such as -12.50.
  explicit Decimal(std::string_view text);
  std::string text() const;
  bool is_zero() const { return whole == "0" && fraction.empty(); }
};

struct DecimalForm {
  bool fractions = true;
  bool any_magnitude = false;  ///< Else from 1e-20 to 1e19, so that a stuck model comes to an end.
};

/// A fraction has at most 15 significant digits, so it compares alike as a double.
Expr decimals(Expressions& pool, DecimalForm form);
/// For a number with no constraint. It may have an exponent.
Expr free_numbers(Expressions& pool);

Expr numbers_equal_to(Expressions& pool, const Decimal& value);
Expr numbers_above(Expressions& pool, const Decimal& bound, bool inclusive);
Expr numbers_below(Expressions& pool, const Decimal& bound, bool inclusive);
/// An Unsupported error if the step has more than five significant digits.
Expr multiples_of(Expressions& pool, const Decimal& step);

}  // namespace myna::grammar
