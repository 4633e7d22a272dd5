#include "text/grammar/schema/numbers.h"

#include <vector>

#include "base/error.h"

namespace myna::grammar {
namespace {

constexpr uint32_t significant_digits = 15;

Expr digit_run(Expressions& pool, Counts counts) {
  return pool.repeat(pool.byte_range('0', '9'), counts);
}

Expr zero_run(Expressions& pool, Counts counts) { return pool.repeat(pool.literal("0"), counts); }

Expr optional_fraction(Expressions& pool, Expr digits) {
  return pool.optional(pool.sequence(pool.literal("."), digits));
}

Expr any_magnitude(Expressions& pool) {
  return pool.sequence(digit_run(pool, {1}), optional_fraction(pool, digit_run(pool, {1})));
}

Expr negated(Expressions& pool, Expr magnitudes) {
  return pool.sequence(pool.literal("-"), magnitudes);
}

Expr equal_magnitude(Expressions& pool, const Decimal& value) {
  if (value.fraction.empty()) {
    return pool.sequence(pool.literal(value.whole), optional_fraction(pool, zero_run(pool, {1})));
  }
  return pool.sequence(pool.literal(value.whole + "." + value.fraction), zero_run(pool, {}));
}

/// Magnitudes that are greater than the bound's, or less. The first digit that differs decides.
Expr other_magnitudes(Expressions& pool, const Decimal& bound, bool greater, bool inclusive) {
  const auto step = [&](char digit, Expr if_equal, Expr if_decided) {
    const Expr deciding =
        greater ? pool.byte_range(digit + 1, '9') : pool.byte_range('0', digit - 1);
    return pool.choice({pool.sequence(pool.byte_range(digit, digit), if_equal),
                        pool.sequence(deciding, if_decided)});
  };
  const Expr any_digits = digit_run(pool, {}), non_zero = pool.byte_range('1', '9');
  Expr rest = greater ? pool.sequence({zero_run(pool, {}), non_zero, any_digits}) : no_text;
  for (size_t index = bound.fraction.size(); index-- > 0;) {
    rest = step(bound.fraction[index], rest, any_digits);
    if (!greater && index > 0) rest = pool.optional(rest);
  }
  rest = pool.sequence(pool.literal("."), rest);
  if (!greater && !bound.fraction.empty()) rest = pool.optional(rest);

  const Expr any_fraction = optional_fraction(pool, digit_run(pool, {1}));
  const auto length = static_cast<uint32_t>(bound.whole.size());
  for (uint32_t following = 0; following < length; ++following) {
    rest = step(bound.whole[length - 1 - following], rest,
                pool.sequence(digit_run(pool, {following, following}), any_fraction));
  }
  const Expr other_length = digit_run(pool, greater ? Counts{length + 1} : Counts{1, length - 1});
  return pool.choice({rest, pool.sequence(other_length, any_fraction),
                      inclusive ? equal_magnitude(pool, bound) : no_text});
}

}  // namespace

Decimal::Decimal(std::string_view text) : negative(text.starts_with('-')) {
  text.remove_prefix(negative ? 1 : 0);
  whole = text.substr(0, text.find('.'));
  if (whole.size() < text.size()) fraction = text.substr(whole.size() + 1);
  fraction.erase(fraction.find_last_not_of('0') + 1);
  negative = negative && !is_zero();
}

std::string Decimal::text() const {
  return (negative ? "-" : "") + whole + (fraction.empty() ? "" : ".") + fraction;
}

Expr decimals(Expressions& pool, DecimalForm form) {
  const Expr non_zero = pool.byte_range('1', '9'), point = pool.literal(".");
  std::vector<Expr> after_first = {digit_run(pool, {0, form.any_magnitude ? 308u : 18u})};
  Expr zero = pool.literal("0"), below_one = no_text;
  if (form.fractions) {
    Expr rest = no_text;
    for (uint32_t left = 1; left < significant_digits; ++left) {
      rest = pool.choice({pool.sequence(point, digit_run(pool, {1, left})),
                          pool.sequence(digit_run(pool, {1, 1}), rest)});
    }
    after_first.push_back(rest);
    below_one = pool.sequence({zero, point, zero_run(pool, {0, form.any_magnitude ? 306u : 19u}),
                               non_zero, digit_run(pool, {0, significant_digits - 1})});
    zero = pool.sequence(zero, optional_fraction(pool, zero_run(pool, {1, significant_digits})));
  }
  const Expr magnitude =
      pool.choice({pool.sequence(non_zero, pool.choice(after_first)), below_one});
  return pool.choice({zero, magnitude, negated(pool, magnitude)});
}

Expr free_numbers(Expressions& pool) {
  const Expr whole = pool.choice({decimals(pool, {.fractions = false}), pool.literal("-0")});
  const Expr exponent = pool.sequence(
      {pool.choice({pool.literal("e"), pool.literal("E")}),
       pool.choice({empty_text, pool.literal("+"), pool.literal("-")}), digit_run(pool, {1, 2})});
  return pool.sequence(
      {whole, optional_fraction(pool, digit_run(pool, {1, 20})), pool.optional(exponent)});
}

Expr numbers_equal_to(Expressions& pool, const Decimal& value) {
  const Expr magnitude = equal_magnitude(pool, value);
  return value.negative ? negated(pool, magnitude) : magnitude;
}

Expr numbers_above(Expressions& pool, const Decimal& bound, bool inclusive) {
  const Expr beyond = other_magnitudes(pool, bound, !bound.negative, inclusive);
  return bound.negative ? pool.choice({negated(pool, beyond), any_magnitude(pool)}) : beyond;
}

Expr numbers_below(Expressions& pool, const Decimal& bound, bool inclusive) {
  const Expr beyond = other_magnitudes(pool, bound, bound.negative, inclusive);
  return bound.negative ? negated(pool, beyond)
                        : pool.choice({beyond, negated(pool, any_magnitude(pool))});
}

Expr multiples_of(Expressions& pool, const Decimal& step) {
  std::string digits = step.whole + step.fraction;
  const auto zeros = static_cast<uint32_t>(digits.size() - 1 - digits.find_last_not_of('0'));
  digits = digits.substr(0, digits.size() - zeros).substr(digits.find_first_not_of('0'));
  if (digits.size() > 5) fail(ErrorKind::Unsupported, "the step has too many digits");
  auto modulus = static_cast<uint32_t>(std::stoi(digits));

  const Expr whole = pool.sequence(pool.optional(pool.literal("-")), digit_run(pool, {1}));
  const auto divisible = [&](Expr texts) {
    return modulus == 1 ? texts : pool.both(texts, pool.multiple_of(modulus));
  };
  std::vector<Expr> choices = {equal_magnitude(pool, Decimal("0"))};
  for (auto places = static_cast<uint32_t>(step.fraction.size()); places > 0; --places) {
    const Expr written =
        pool.sequence({whole, pool.literal("."), digit_run(pool, {places, places})});
    choices.push_back(pool.sequence(divisible(written), zero_run(pool, {})));
    // A place that is not written is a factor of ten.
    if (modulus % 2 == 0) modulus /= 2;
    if (modulus % 5 == 0) modulus /= 5;
  }
  choices.push_back(pool.sequence({divisible(whole), zero_run(pool, {zeros, zeros}),
                                   optional_fraction(pool, zero_run(pool, {1}))}));
  return pool.choice(std::move(choices));
}

}  // namespace myna::grammar
