// The keywords for the items of arrays and the members of objects.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/grammar/schema/reader.h"

namespace myna::grammar {

/// How many items have a schema each.
uint32_t SchemaReader::declared_items(const Json& schema) {
  for (const std::string_view name : {"prefixItems", "items"}) {
    const Json* list = find_keyword(schema, name);
    if (list && list->is_array()) return static_cast<uint32_t>(list->size());
  }
  return 0;
}

FormulaId SchemaReader::read_items(const Keyword& keyword) {
  const std::string_view name = keyword.place.keyword;
  if (name == "prefixItems" || (name == "items" && keyword.value.is_array())) {
    std::vector<FormulaId> parts = subschemas(keyword);
    for (uint32_t index = 0; index < parts.size(); ++index) {
      parts[index] =
          add(keyword, {.kind = Kind::Items, .value = parts[index], .positions = {index, index}});
    }
    return all_of(keyword, std::move(parts));
  }
  const Json* items = keyword.sibling("items");
  if (name == "additionalItems" && !(items && items->is_array())) return any_value;
  return add(keyword, {.kind = Kind::Items,
                       .value = subschema(keyword.value),
                       .positions = {declared_items(*keyword.place.schema)}});
}

FormulaId SchemaReader::read_contains(const Keyword& keyword) {
  const Counts counts = {count_of({keyword.place.schema, "minContains"}, 1),
                         count_of({keyword.place.schema, "maxContains"}, unbounded)};
  return add(keyword,
             {.kind = Kind::Contains, .value = subschema(keyword.value), .counts = counts});
}

FormulaId SchemaReader::read_unique(const Keyword& keyword) {
  expect(keyword, keyword.value.is_boolean(), "true or false");
  return keyword.value.get<bool>() ? add(keyword, {Kind::Unique}) : any_value;
}

FormulaId SchemaReader::read_properties(const Keyword& keyword) {
  expect(keyword, keyword.value.is_object(), "an object");
  properties_ += keyword.value.size();
  if (properties_ > limits_.schema_properties) {
    document_.reject(keyword.place, fmt::format("more than {} properties (--max-schema-properties)",
                                                limits_.schema_properties));
  }
  std::vector<FormulaId> parts = {add(keyword, {Kind::Listing})};
  for (const auto& property : keyword.value.items()) {
    parts.push_back(add(keyword, {.kind = Kind::Property,
                                  .texts = spell(pool_, property.key(), spelling_),
                                  .value = subschema(property.value())}));
  }
  return all_of(keyword, std::move(parts));
}

FormulaId SchemaReader::read_pattern_properties(const Keyword& keyword) {
  expect(keyword, keyword.value.is_object(), "an object");
  std::vector<FormulaId> parts;
  for (const auto& pattern : keyword.value.items()) {
    parts.push_back(add(keyword, {.kind = Kind::Members,
                                  .texts = texts_matching(keyword.place, pattern.key()),
                                  .value = subschema(pattern.value())}));
  }
  return all_of(keyword, std::move(parts));
}

/// Those that `properties` and `patternProperties` cover.
Expr SchemaReader::declared_names(const Json& schema) {
  std::vector<Expr> names;
  for (const std::string_view keyword : {"properties", "patternProperties"}) {
    const Json* members = find_keyword(schema, keyword);
    if (!members || !members->is_object()) continue;
    for (const auto& member : members->items()) {
      names.push_back(keyword == "properties" ? spell(pool_, member.key(), spelling_)
                                              : texts_matching({&schema, keyword}, member.key()));
    }
  }
  return pool_.choice(std::move(names));
}

FormulaId SchemaReader::read_additional_properties(const Keyword& keyword) {
  return add(keyword, {.kind = Kind::Members,
                       .texts = pool_.without(any_name_, declared_names(*keyword.place.schema)),
                       .value = subschema(keyword.value)});
}

FormulaId SchemaReader::read_property_names(const Keyword& keyword) {
  return add(keyword, {.kind = Kind::Names, .value = subschema(keyword.value)});
}

FormulaId SchemaReader::has_member(const Keyword& keyword, std::string_view name) {
  return add(
      keyword,
      {.kind = Kind::Required, .types = object_type, .texts = spell(pool_, name, spelling_)});
}

FormulaId SchemaReader::is_object_with(const Keyword& keyword, std::string_view name) {
  return all_of(keyword, {of_type(keyword, object_type), has_member(keyword, name)});
}

FormulaId SchemaReader::has_members(const Keyword& keyword, const Json& names) {
  std::vector<FormulaId> parts;
  for (const Json& name : names) {
    expect(keyword, names.is_array() && name.is_string(), "a list of names");
    parts.push_back(has_member(keyword, name.get_ref<const std::string&>()));
  }
  return all_of(keyword, std::move(parts));
}

FormulaId SchemaReader::read_required(const Keyword& keyword) {
  // Draft 3 put a boolean on the property itself, and tools are still written so.
  return keyword.value.is_boolean() ? any_value : has_members(keyword, keyword.value);
}

FormulaId SchemaReader::read_dependencies(const Keyword& keyword) {
  expect(keyword, keyword.value.is_object(), "an object");
  std::vector<FormulaId> parts;
  for (const auto& dependency : keyword.value.items()) {
    const Json& value = dependency.value();
    const bool lists_names = value.is_array() || keyword.place.keyword == "dependentRequired";
    const FormulaId demand = lists_names ? has_members(keyword, value) : subschema(value);
    const FormulaId present = is_object_with(keyword, dependency.key());
    parts.push_back(any_of(keyword, {~present, all_of(keyword, {present, demand})}));
  }
  return all_of(keyword, std::move(parts));
}

}  // namespace myna::grammar
