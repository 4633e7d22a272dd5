// `unevaluatedItems` and `unevaluatedProperties`, which depend on the branches that hold.
//
// Each set of branches that may hold together is one case. The more is evaluated, the less these
// keywords demand, so it is enough that the demand of any one case is met.
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "text/grammar/schema/reader.h"

namespace myna::grammar {
namespace {

constexpr size_t max_evaluation_cases = 256;

template <class Item>
std::vector<Item> concatenated(std::vector<Item> left, const std::vector<Item>& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

}  // namespace

FormulaId SchemaReader::read_unevaluated(const Keyword& keyword) {
  const FormulaId value = subschema(keyword.value);
  std::vector<FormulaId> cases;
  for (Evaluated& seen : evaluations(keyword, keyword.place.schema, 0)) {
    if (keyword.types == object_type) {
      const Expr others = pool_.without(any_name_, seen.names);
      seen.conditions.push_back(
          add(keyword, {.kind = Kind::Members, .texts = others, .value = value}));
    } else if (seen.leading_items != unbounded) {
      seen.contained_items.push_back(value);
      seen.conditions.push_back(add(keyword, {.kind = Kind::Items,
                                              .value = any_of(keyword, seen.contained_items),
                                              .positions = {seen.leading_items}}));
    }
    cases.push_back(all_of(keyword, std::move(seen.conditions)));
  }
  return any_of(keyword, std::move(cases));
}

SchemaReader::Evaluated SchemaReader::own_evaluation(const Json& schema, bool is_outermost) {
  const auto has = [&](std::string_view name) { return find_keyword(schema, name) != nullptr; };
  Evaluated own = {.names = declared_names(schema), .leading_items = declared_items(schema)};
  if (has("additionalProperties") || (!is_outermost && has("unevaluatedProperties"))) {
    own.names = any_name_;
  }
  const Json* items = find_keyword(schema, "items");
  if ((items && (!items->is_array() || has("additionalItems"))) ||
      (!is_outermost && has("unevaluatedItems"))) {
    own.leading_items = unbounded;
  }
  if (const Json* contained = find_keyword(schema, "contains")) {
    own.contained_items = {subschema(*contained)};
  }
  return own;
}

SchemaReader::Evaluations SchemaReader::in_case(FormulaId condition, Evaluations evaluations) {
  for (Evaluated& seen : evaluations) seen.conditions.push_back(condition);
  return evaluations;
}

SchemaReader::Evaluations SchemaReader::join(const Evaluations& left, const Evaluations& right) {
  const bool adds_nothing = std::all_of(right.begin(), right.end(), [](const Evaluated& seen) {
    return seen.names == no_text && seen.leading_items == 0 && seen.contained_items.empty();
  });
  if (adds_nothing) return left;
  if (left.size() * right.size() > max_evaluation_cases) {
    fail(ErrorKind::Unsupported, "there are too many branches");
  }
  Evaluations joined;
  for (const Evaluated& first : left) {
    for (const Evaluated& second : right) {
      joined.push_back({concatenated(first.conditions, second.conditions),
                        pool_.choice({first.names, second.names}),
                        std::max(first.leading_items, second.leading_items),
                        concatenated(first.contained_items, second.contained_items)});
    }
  }
  return joined;
}

SchemaReader::Evaluations SchemaReader::evaluations(const Keyword& keyword, const Json* schema,
                                                    int depth) {
  const Evaluations nothing(1);
  if (!schema || !schema->is_object()) return Evaluations(1);
  if (depth > limits_.schema_nesting) fail(ErrorKind::Unsupported, "the references form a cycle");
  pool_.check_deadline();
  const auto inner = [&](const Json* part) { return evaluations(keyword, part, depth + 1); };
  const auto if_met = [&](const Json& part) { return in_case(subschema(part), inner(&part)); };

  Evaluations result = {own_evaluation(*schema, depth == 0)};
  for (const auto& [name, value] : schema->get_ref<const Json::object_t&>()) {
    Evaluations alternatives;
    if ((name == "$ref" || name == "$dynamicRef") && value.is_string()) {
      alternatives = inner(&document_.resolve({schema, name}, value.get<std::string>()));
    } else if (name == "if" && !value.is_null()) {
      alternatives = concatenated(join(if_met(value), inner(find_keyword(*schema, "then"))),
                                  in_case(~subschema(value), inner(find_keyword(*schema, "else"))));
    } else if (name == "dependentSchemas" && value.is_object()) {
      for (const auto& dependency : value.items()) {
        const FormulaId present = is_object_with(keyword, dependency.key());
        result = join(result, concatenated(nothing, in_case(present, inner(&dependency.value()))));
      }
    } else if (value.is_array()) {
      for (const Json& branch : value) {
        if (name == "allOf") result = join(result, inner(&branch));
        if (name == "anyOf") result = join(result, concatenated(nothing, if_met(branch)));
        if (name == "oneOf") alternatives = concatenated(std::move(alternatives), if_met(branch));
      }
    }
    result = join(result, alternatives);
  }
  return result;
}

}  // namespace myna::grammar
