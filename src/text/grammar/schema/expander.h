// Multiplies the logic of formulas out into shapes.
//
// Negation is pushed down to single conditions, so dropping a shape only narrows the output. Adding
// one, which happens where the shapes would be too many, is recorded in it as unenforced.
#pragma once

#include <map>

#include "text/grammar/characters.h"
#include "text/grammar/schema/document.h"
#include "text/grammar/schema/shape.h"

namespace myna::grammar {

class ShapeExpander {
 public:
  ShapeExpander(Expressions& pool, const SchemaDocument& document, const Formulas& formulas,
                Spelling spelling, bool open_objects);

  Shapes expand(const Conjunction& value, Types types = all_types) {
    return expand(value, types, {});
  }

  /// True only if no value satisfies it; false may also mean that this is hard to tell.
  bool is_impossible(const Conjunction& value) { return is_impossible(value, {}); }

  /// Between the quotes, and with one spelling for each.
  Expr strings(const Shape& shape);
  Expr numbers(const Shape& shape);
  Expr any_string() const { return any_string_; }

 private:
  struct Context {
    int depth = 0;
    /// The result must hold every value that satisfies the formula, even at the cost of others.
    bool is_probing = false;

    Context deeper() const { return {depth + 1, is_probing}; }
  };

  Shapes expand(const Conjunction& value, Types types, Context context);
  bool is_impossible(const Conjunction& value, Context context);

  Shapes apply(FormulaId id, Shapes shapes, Context context);
  Shapes apply_any(const Formula& formula, bool negated, Shapes shapes, Context context);
  Shapes escape_all(const Formula& formula, FormulaId id, Shape shape, size_t quota,
                    Context context);
  Shapes apply_names(const Formula& formula, bool negated, Shapes shapes, Context context);

  void prune(Shapes& shapes, Context context);
  bool has_no_array(const Shape& shape, Context context);
  bool has_no_object(const Shape& shape, Context context);
  Expr narrow_texts(Expr texts, const TextSet& set);

  Expressions& pool_;
  const SchemaDocument& document_;
  const Formulas& formulas_;
  bool open_objects_;
  Expr any_character_, any_string_;
  std::map<Conjunction, bool> impossible_;
};

}  // namespace myna::grammar
