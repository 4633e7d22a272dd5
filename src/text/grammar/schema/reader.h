// Reads the keywords of schemas into formulas. It takes draft 2020-12, and the spellings of earlier
// drafts that do not clash with it.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "text/grammar.h"
#include "text/grammar/characters.h"
#include "text/grammar/schema/document.h"
#include "text/grammar/schema/numbers.h"

namespace myna::grammar {

class SchemaReader {
 public:
  SchemaReader(Expressions& pool, SchemaDocument& document, Spelling spelling,
               const GrammarLimits& limits);

  /// Also reads every schema that this one mentions.
  FormulaId read(const Json& schema);
  const Formulas& formulas() const { return formulas_; }

 private:
  using Kind = Formula::Kind;

  /// The keyword being read.
  struct Keyword {
    Place place;
    const Json& value;
    Types types;

    const Json* sibling(std::string_view name) const { return find_keyword(*place.schema, name); }
  };

  /// What the keywords of a schema look at, where `conditions` hold.
  struct Evaluated {
    std::vector<FormulaId> conditions;
    Expr names = no_text;
    uint32_t leading_items = 0;
    std::vector<FormulaId> contained_items;
  };
  using Evaluations = std::vector<Evaluated>;

  FormulaId subschema(const Json& schema);
  std::vector<FormulaId> subschemas(const Keyword& keyword);
  std::vector<FormulaId> read_keywords(const Json& schema);
  void expect(const Keyword& keyword, bool condition, std::string_view wanted) const;

  FormulaId add(const Keyword& keyword, Formula formula);
  FormulaId all_of(const Keyword& keyword, std::vector<FormulaId> parts);
  FormulaId any_of(const Keyword& keyword, std::vector<FormulaId> parts);
  FormulaId of_type(const Keyword& keyword, Types types);

  // The logic of schemas, in reader.cpp.
  FormulaId read_reference(const Keyword& keyword);
  FormulaId read_combination(const Keyword& keyword);
  FormulaId read_one_of(const Keyword& keyword);
  FormulaId read_not(const Keyword& keyword);
  FormulaId read_if(const Keyword& keyword);
  FormulaId read_unenforceable(const Keyword& keyword);

  // scalar_keywords.cpp
  FormulaId read_type(const Keyword& keyword);
  FormulaId read_constants(const Keyword& keyword);
  FormulaId one_of_constants(const Keyword& keyword, const std::vector<const Json*>& values,
                             int depth);
  FormulaId equal_container(const Keyword& keyword, const Json& value, int depth);
  FormulaId read_count(const Keyword& keyword);
  FormulaId read_pattern(const Keyword& keyword);
  FormulaId read_format(const Keyword& keyword);
  FormulaId read_bound(const Keyword& keyword);
  FormulaId read_multiple(const Keyword& keyword);
  uint32_t count_of(Place place, uint32_t fallback) const;
  Decimal decimal_of(const Keyword& keyword, const Json& number) const;
  Expr texts_matching(Place place, std::string_view pattern);

  // container_keywords.cpp
  FormulaId read_items(const Keyword& keyword);
  FormulaId read_contains(const Keyword& keyword);
  FormulaId read_unique(const Keyword& keyword);
  FormulaId read_properties(const Keyword& keyword);
  FormulaId read_pattern_properties(const Keyword& keyword);
  FormulaId read_additional_properties(const Keyword& keyword);
  FormulaId read_property_names(const Keyword& keyword);
  FormulaId read_required(const Keyword& keyword);
  FormulaId read_dependencies(const Keyword& keyword);
  FormulaId has_member(const Keyword& keyword, std::string_view name);
  FormulaId is_object_with(const Keyword& keyword, std::string_view name);
  FormulaId has_members(const Keyword& keyword, const Json& names);
  Expr declared_names(const Json& schema);
  static uint32_t declared_items(const Json& schema);

  // unevaluated_keywords.cpp
  FormulaId read_unevaluated(const Keyword& keyword);
  Evaluations evaluations(const Keyword& keyword, const Json* schema, int depth);
  Evaluated own_evaluation(const Json& schema, bool is_outermost);
  Evaluations in_case(FormulaId condition, Evaluations evaluations);
  Evaluations join(const Evaluations& left, const Evaluations& right);

  Expressions& pool_;
  SchemaDocument& document_;
  Spelling spelling_;
  const GrammarLimits& limits_;
  Expr any_name_;
  Formulas formulas_ = Formulas(1);
  std::unordered_map<const Json*, FormulaId> ids_;
  std::vector<const Json*> unread_;
  size_t properties_ = 0, enum_values_ = 0;
};

}  // namespace myna::grammar
