#include "text/grammar/schema/reader.h"

#include <nlohmann/json.hpp>

#include <set>

#include "base/error.h"

namespace myna::grammar {
namespace {

constexpr size_t max_exclusive_branches = 2000;

/// The usual way to give each value of an enum a title.
bool are_distinct_constants(const Json& branches) {
  std::set<Json> constants;
  for (const Json& branch : branches) {
    const Json* constant = find_keyword(branch, "const");
    if (!constant || constant->is_structured() || !constants.insert(*constant).second) return false;
  }
  return true;
}

}  // namespace

SchemaReader::SchemaReader(Expressions& pool, SchemaDocument& document, Spelling spelling,
                           const GrammarLimits& limits)
    : pool_(pool),
      document_(document),
      spelling_(spelling),
      limits_(limits),
      any_name_(pool.repeat(spell(pool, CharacterSet::all(), spelling))) {}

FormulaId SchemaReader::read(const Json& schema) {
  const FormulaId id = subschema(schema);
  while (!unread_.empty()) {
    const Json& next = *unread_.back();
    unread_.pop_back();
    formulas_[ids_.at(&next)].parts = read_keywords(next);
  }
  return id;
}

/// Only promises the formula, so that references may form cycles.
FormulaId SchemaReader::subschema(const Json& schema) {
  if (schema.is_boolean()) return schema.get<bool>() ? any_value : no_value;
  if (!schema.is_object()) document_.reject({&schema}, "a schema must be an object or a boolean");
  if (schema.empty()) return any_value;
  const auto [entry, is_new] = ids_.try_emplace(&schema, static_cast<FormulaId>(formulas_.size()));
  if (is_new) {
    formulas_.push_back({.place = {&schema}});
    unread_.push_back(&schema);
  }
  return entry->second;
}

std::vector<FormulaId> SchemaReader::subschemas(const Keyword& keyword) {
  expect(keyword, keyword.value.is_array(), "a list of schemas");
  std::vector<FormulaId> ids;
  for (const Json& schema : keyword.value) ids.push_back(subschema(schema));
  return ids;
}

std::vector<FormulaId> SchemaReader::read_keywords(const Json& schema) {
  struct Known {
    std::string_view name;
    Types types;
    FormulaId (SchemaReader::*read)(const Keyword&);
  };
  // Those that branch come last, when most is known by which to rule branches out.
  static constexpr Known known[] = {
      {"type", all_types, &SchemaReader::read_type},
      {"minLength", string_type, &SchemaReader::read_count},
      {"maxLength", string_type, &SchemaReader::read_count},
      {"pattern", string_type, &SchemaReader::read_pattern},
      {"format", string_type, &SchemaReader::read_format},
      {"minimum", number_types, &SchemaReader::read_bound},
      {"maximum", number_types, &SchemaReader::read_bound},
      {"exclusiveMinimum", number_types, &SchemaReader::read_bound},
      {"exclusiveMaximum", number_types, &SchemaReader::read_bound},
      {"multipleOf", number_types, &SchemaReader::read_multiple},
      {"prefixItems", array_type, &SchemaReader::read_items},
      {"items", array_type, &SchemaReader::read_items},
      {"additionalItems", array_type, &SchemaReader::read_items},
      {"contains", array_type, &SchemaReader::read_contains},
      {"minItems", array_type, &SchemaReader::read_count},
      {"maxItems", array_type, &SchemaReader::read_count},
      {"uniqueItems", array_type, &SchemaReader::read_unique},
      {"properties", object_type, &SchemaReader::read_properties},
      {"required", object_type, &SchemaReader::read_required},
      {"patternProperties", object_type, &SchemaReader::read_pattern_properties},
      {"additionalProperties", object_type, &SchemaReader::read_additional_properties},
      {"propertyNames", object_type, &SchemaReader::read_property_names},
      {"minProperties", object_type, &SchemaReader::read_count},
      {"maxProperties", object_type, &SchemaReader::read_count},
      {"const", all_types, &SchemaReader::read_constants},
      {"enum", all_types, &SchemaReader::read_constants},
      {"$ref", all_types, &SchemaReader::read_reference},
      {"$dynamicRef", all_types, &SchemaReader::read_reference},
      {"$recursiveRef", all_types, &SchemaReader::read_unenforceable},
      {"allOf", all_types, &SchemaReader::read_combination},
      {"anyOf", all_types, &SchemaReader::read_combination},
      {"oneOf", all_types, &SchemaReader::read_one_of},
      {"not", all_types, &SchemaReader::read_not},
      {"if", all_types, &SchemaReader::read_if},
      {"dependentRequired", object_type, &SchemaReader::read_dependencies},
      {"dependentSchemas", object_type, &SchemaReader::read_dependencies},
      {"dependencies", object_type, &SchemaReader::read_dependencies},
      {"unevaluatedItems", array_type, &SchemaReader::read_unevaluated},
      {"unevaluatedProperties", object_type, &SchemaReader::read_unevaluated},
  };
  std::vector<FormulaId> parts;
  for (const auto& [name, types, read] : known) {
    const Json* value = find_keyword(schema, name);
    if (!value) continue;
    const Keyword keyword = {{&schema, name}, *value, types};
    try {
      parts.push_back((this->*read)(keyword));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
      parts.push_back(read_unenforceable(keyword));
    }
  }
  return parts;
}

void SchemaReader::expect(const Keyword& keyword, bool condition, std::string_view wanted) const {
  if (!condition) document_.reject(keyword.place, fmt::format("must be {}", wanted));
}

FormulaId SchemaReader::add(const Keyword& keyword, Formula formula) {
  pool_.check_deadline();
  formula.place = keyword.place;
  if (formula.types == all_types && formula.kind != Kind::Type) formula.types = keyword.types;
  formulas_.push_back(std::move(formula));
  return static_cast<FormulaId>(formulas_.size() - 1);
}

FormulaId SchemaReader::all_of(const Keyword& keyword, std::vector<FormulaId> parts) {
  return parts.size() == 1 ? parts[0] : add(keyword, {Kind::All, all_types, {}, std::move(parts)});
}

FormulaId SchemaReader::any_of(const Keyword& keyword, std::vector<FormulaId> parts) {
  return parts.size() == 1 ? parts[0] : add(keyword, {Kind::Any, all_types, {}, std::move(parts)});
}

FormulaId SchemaReader::of_type(const Keyword& keyword, Types types) {
  return add(keyword, {Kind::Type, types});
}

FormulaId SchemaReader::read_reference(const Keyword& keyword) {
  expect(keyword, keyword.value.is_string(), "a string");
  return subschema(document_.resolve(keyword.place, keyword.value.get<std::string>()));
}

FormulaId SchemaReader::read_combination(const Keyword& keyword) {
  return keyword.place.keyword == "allOf" ? all_of(keyword, subschemas(keyword))
                                          : any_of(keyword, subschemas(keyword));
}

FormulaId SchemaReader::read_one_of(const Keyword& keyword) {
  const std::vector<FormulaId> branches = subschemas(keyword);
  if (are_distinct_constants(keyword.value)) return any_of(keyword, branches);
  if (branches.size() > max_exclusive_branches) {
    return all_of(keyword, {any_of(keyword, branches), read_unenforceable(keyword)});
  }
  std::vector<FormulaId> alone;
  for (size_t chosen = 0; chosen < branches.size(); ++chosen) {
    std::vector<FormulaId> parts = {branches[chosen]};
    for (size_t other = 0; other < branches.size(); ++other) {
      if (other != chosen) parts.push_back(~branches[other]);
    }
    alone.push_back(all_of(keyword, std::move(parts)));
  }
  return any_of(keyword, std::move(alone));
}

FormulaId SchemaReader::read_not(const Keyword& keyword) { return ~subschema(keyword.value); }

FormulaId SchemaReader::read_if(const Keyword& keyword) {
  const Json *then = keyword.sibling("then"), *otherwise = keyword.sibling("else");
  if (!then && !otherwise) return any_value;
  const FormulaId condition = subschema(keyword.value);
  const FormulaId met = all_of(keyword, {condition, then ? subschema(*then) : any_value});
  return any_of(
      keyword, {met, all_of(keyword, {~condition, otherwise ? subschema(*otherwise) : any_value})});
}

FormulaId SchemaReader::read_unenforceable(const Keyword& keyword) {
  return add(keyword, {Kind::Unenforceable});
}

}  // namespace myna::grammar
