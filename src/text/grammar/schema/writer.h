// Writes the language of the JSON texts that have given shapes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "text/grammar.h"
#include "text/grammar/schema/expander.h"

namespace myna::grammar {

class ValueWriter {
 public:
  ValueWriter(Expressions& pool, ShapeExpander& expander, const SchemaOptions& options);

  /// The result is resolved.
  Expr write(FormulaId formula);
  /// Only the strings, and only what is between their quotes.
  Expr write_bare_strings(FormulaId formula);

  /// The keywords that were left out since the last call.
  std::vector<Place> take_unenforced() { return std::exchange(unenforced_, {}); }

 private:
  /// Only promises the rule, so that values may hold their like.
  Expr value(Conjunction conjunction);
  Expr write_shape(const Shape& shape);
  Expr write_scalars(const Shape& shape);
  void note_unenforced(const Shape& shape);
  Expr quoted(Expr text) { return pool_.sequence({quote_, text, quote_}); }
  /// An entry of an array or object, with a comma if others precede it.
  Expr entry(size_t preceding, Expr text);
  /// Likewise the closing bracket.
  Expr closing(size_t preceding, std::string_view bracket);
  /// That many entries, and then the closing bracket.
  Expr last_entries(size_t preceding, Expr text, Counts counts, std::string_view bracket);

  // arrays.cpp. Each gives what follows the opening bracket.
  Expr write_items(const Shape& shape);
  Expr write_plain_items(const Shape& shape);
  std::optional<Expr> write_counted_items(const Shape& shape);
  std::optional<Expr> write_distinct_items(const Shape& shape);
  std::optional<std::vector<Expr>> list_scalars(const Conjunction& value);

  // objects.cpp
  struct Listed {
    Expr member;
    bool is_required;
  };
  struct Unlisted {
    Expr member = no_text;
    std::optional<Expr> last;
  };
  /// An unlisted member that must be there. It comes last, so none of the same name replaces it.
  struct LastMember {
    Expr names;
    Conjunction value;
  };
  Expr write_members(const Shape& shape);
  Expr place_witnesses(Shape shape, const std::optional<LastMember>& last, size_t most_ways);
  Expr write_object(const Shape& shape, const std::optional<LastMember>& last);
  bool is_open(const Shape& shape) const {
    return options_.open_objects || !shape.lists_properties;
  }
  Expr member(Expr name, Conjunction conjunction);
  Expr unlisted_members(const Shape& shape, Expr names, Conjunction conjunction);
  Counts enforceable_count(const Shape& shape, const std::vector<Listed>& listed,
                           const Unlisted& unlisted);
  Expr end_members(size_t preceding, const Unlisted& unlisted, Counts counts);
  Expr arrange_members(const std::vector<Listed>& listed, const Unlisted& unlisted, Counts counts);

  Expressions& pool_;
  ShapeExpander& expander_;
  SchemaOptions options_;
  Expr quote_, space_, comma_, colon_, free_character_;
  std::map<Conjunction, Expr> rules_;
  std::vector<const std::pair<const Conjunction, Expr>*> unwritten_;
  std::vector<Place> unenforced_;
};

}  // namespace myna::grammar
