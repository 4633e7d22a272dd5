#include "text/grammar/schema/writer.h"

#include <algorithm>

#include "text/grammar/regex.h"

namespace myna::grammar {
namespace {

/// One line break at most, since a model that may write more can lose itself in them.
Expr json_space(Expressions& pool, int max_length) {
  if (max_length <= 0) return empty_text;
  const Expr blank = pool.bytes(SymbolSet().set(' ').set('\t'));
  const Expr indent = pool.repeat(blank, {0, static_cast<uint32_t>(max_length - 1)});
  return pool.choice({empty_text, pool.literal(" "), pool.sequence(pool.literal("\n"), indent)});
}

/// With every escape but those of lone surrogates, which many parsers refuse.
Expr any_json_character(Expressions& pool) {
  return compile_regex(pool,
                       R"([^"\\\x00-\x1f]|\\(["\\/bfnrt]|u(?i:[0-9a-ce-f][0-9a-f]{3})"
                       R"(|d[0-7][0-9a-f]{2})|u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})))",
                       {});
}

}  // namespace

ValueWriter::ValueWriter(Expressions& pool, ShapeExpander& expander, const SchemaOptions& options)
    : pool_(pool),
      expander_(expander),
      options_(options),
      quote_(pool.literal("\"")),
      space_(json_space(pool, options.max_whitespace)),
      comma_(pool.sequence(pool.literal(","), space_)),
      colon_(pool.sequence(pool.literal(":"), space_)),
      free_character_(any_json_character(pool)) {}

Expr ValueWriter::write(FormulaId formula) {
  const Expr root = value({formula});
  while (!unwritten_.empty()) {
    const auto& [conjunction, rule] = *unwritten_.back();
    unwritten_.pop_back();
    std::vector<Expr> choices;
    for (const Shape& shape : expander_.expand(conjunction)) choices.push_back(write_shape(shape));
    pool_.define(rule, pool_.choice(std::move(choices)));
  }
  pool_
      .resolve_rules();  // A value within another follows a bracket, so none can begin with itself.
  return root;
}

Expr ValueWriter::write_bare_strings(FormulaId formula) {
  std::vector<Expr> choices;
  for (const Shape& shape : expander_.expand({formula}, string_type)) {
    note_unenforced(shape);
    choices.push_back(expander_.strings(shape));
  }
  return pool_.choice(std::move(choices));
}

Expr ValueWriter::value(Conjunction conjunction) {
  std::erase(conjunction, any_value);
  // The order stays, as it is that of the properties.
  for (size_t index = conjunction.size(); index-- > 0;) {
    const auto part = conjunction.begin() + static_cast<ptrdiff_t>(index);
    if (*part == no_value) return no_text;
    if (std::find(conjunction.begin(), part, *part) != part) conjunction.erase(part);
  }
  const auto [entry, is_new] = rules_.try_emplace(std::move(conjunction));
  if (is_new) {
    entry->second = pool_.new_rule();
    unwritten_.push_back(&*entry);
  }
  return entry->second;
}

void ValueWriter::note_unenforced(const Shape& shape) {
  for (const auto& [types, place] : shape.unenforced) {
    if (types & shape.types) unenforced_.push_back(place);
  }
}

Expr ValueWriter::write_shape(const Shape& shape) {
  note_unenforced(shape);
  const Expr items = shape.types & array_type ? write_items(shape) : no_text;
  const Expr members = shape.types & object_type ? write_members(shape) : no_text;
  return pool_.choice({write_scalars(shape), pool_.sequence({pool_.literal("["), space_, items}),
                       pool_.sequence({pool_.literal("{"), space_, members})});
}

Expr ValueWriter::write_scalars(const Shape& shape) {
  std::vector<Expr> choices;
  if (shape.types & null_type) choices.push_back(pool_.literal("null"));
  if (shape.types & true_type) choices.push_back(pool_.literal("true"));
  if (shape.types & false_type) choices.push_back(pool_.literal("false"));
  if (shape.types & number_types) choices.push_back(expander_.numbers(shape));
  if (shape.types & string_type) {
    choices.push_back(quoted(shape.strings.is_free() ? pool_.repeat(free_character_, shape.length)
                                                     : expander_.strings(shape)));
  }
  return pool_.choice(std::move(choices));
}

Expr ValueWriter::entry(size_t preceding, Expr text) {
  return preceding == 0 ? text : pool_.sequence(comma_, text);
}

Expr ValueWriter::closing(size_t preceding, std::string_view bracket) {
  return pool_.sequence(preceding == 0 ? empty_text : space_, pool_.literal(bracket));
}

Expr ValueWriter::last_entries(size_t preceding, Expr text, Counts counts,
                               std::string_view bracket) {
  if (!counts.is_possible()) return no_text;
  const Expr none = counts.min == 0 ? closing(preceding, bracket) : no_text;
  if (counts.max == 0) return none;
  const Expr others = pool_.repeat(entry(1, text), counts.after(1));
  return pool_.choice(
      {none, pool_.sequence({entry(preceding, text), others, closing(1, bracket)})});
}

}  // namespace myna::grammar
