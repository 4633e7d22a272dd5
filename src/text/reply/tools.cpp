#include "text/reply/tools.h"

#include <nlohmann/json.hpp>

#include <array>
#include <bit>

#include "base/error.h"

namespace myna::reply {
namespace {

constexpr std::array<std::string_view, 6> type_names = {"string", "number", "boolean",
                                                        "null",   "object", "array"};
constexpr int deepest_reference = 128;

Types types_named(const Json& names) {
  Types found = 0;
  // Iterating over a value that is not a list visits the value itself.
  for (const Json& name : names) {
    if (name == "integer") found |= types::number;
    for (size_t i = 0; name.is_string() && i < type_names.size(); ++i) {
      if (name.get_ref<const std::string&>() == type_names[i]) found |= 1U << i;
    }
  }
  return found != 0 ? found : types::any;
}

const Json* referent(const Json& schema, const Json& root) {
  const Json* all = member_of(schema, "allOf");
  if (all && all->is_array() && all->size() == 1 && !schema.contains("properties")) {
    return &all->front();
  }
  const Json* reference = member_of(schema, "$ref");
  if (!reference || !reference->is_string()) return nullptr;
  const auto& address = reference->get_ref<const std::string&>();
  try {
    return address.starts_with('#') ? &root.at(Json::json_pointer(address.substr(1))) : nullptr;
  } catch (const Json::exception&) {
    return nullptr;
  }
}

void add_argument_types(const Json& schema, SchemaIndex& index, Tool& tool) {
  const Json* properties = member_of(index.resolve(schema), "properties");
  if (!properties || !properties->is_object()) return;
  for (auto property = properties->begin(); property != properties->end(); ++property) {
    ArgumentKind& kind = tool.arguments[property.key()];
    kind.types |= index.types_of(*property);
    const Json* values = member_of(index.resolve(*property), "enum");
    for (size_t i = 0; values && values->is_array() && i < values->size(); ++i) {
      if (const auto* text = (*values)[i].get_ptr<const std::string*>())
        kind.listed_strings.emplace_back(*text);
    }
  }
}

Tool read_tool(Json& definition) {
  require(definition.is_object(), "a tool must be an object");
  Json& details = &details_of(definition) == &definition ? definition : definition["function"];
  const Json* name = member_of(details, "name");
  require(name && name->is_string() && !name->get_ref<const std::string&>().empty(),
          "a tool must have a name");
  Tool tool{.name = name->get<std::string>()};
  Json& schema = details["parameters"];
  if (schema.is_null()) schema["properties"] = Json::object();
  require(schema.is_object(), "the parameters of the tool '{}' must be an object", tool.name);
  schema["type"] = "object";
  tool.schema = &schema;

  SchemaIndex index(schema);
  add_argument_types(schema, index, tool);
  if (const Json* alternatives = SchemaIndex::alternatives(index.resolve(schema))) {
    for (const Json& alternative : *alternatives) add_argument_types(alternative, index, tool);
  }
  return tool;
}

}  // namespace

Types type_of(const Json& value) {
  if (value.is_string()) return types::string;
  if (value.is_number()) return types::number;
  if (value.is_boolean()) return types::boolean;
  if (value.is_object()) return types::object;
  return value.is_array() ? types::array : types::null;
}

std::string_view type_name(Types type) { return type_names.at(std::countr_zero(type)); }

const Json* member_of(const Json& object, std::string_view key) {
  if (!object.is_object()) return nullptr;
  const auto found = object.find(key);
  return found != object.end() ? &*found : nullptr;
}

const Json& details_of(const Json& tool_or_call) {
  const Json* function = member_of(tool_or_call, "function");
  return function && function->is_object() ? *function : tool_or_call;
}

const Json& SchemaIndex::resolve(const Json& schema) const {
  const Json* current = &schema;
  for (int depth = 0; depth < deepest_reference; ++depth) {
    const Json* next = referent(*current, *root_);
    if (!next) break;
    current = next;
  }
  return *current;
}

const Json* SchemaIndex::alternatives(const Json& schema) {
  for (const char* keyword : {"anyOf", "oneOf"}) {
    const Json* list = member_of(schema, keyword);
    if (list && list->is_array()) return list;
  }
  return nullptr;
}

Types SchemaIndex::types_of(const Json& given, int depth) {
  const Json& schema = resolve(given);
  if (schema == false) return 0;
  // The entry stands for the schema while it refers to itself.
  const auto [entry, is_new] = known_.try_emplace(&schema, types::any);
  if (!is_new || depth > deepest_reference) return entry->second;

  const Json* names = member_of(schema, "type");
  Types admitted = names ? types_named(*names) : types::any;
  if (const Json* constant = member_of(schema, "const")) admitted &= type_of(*constant);
  if (const Json* values = member_of(schema, "enum")) {
    Types listed = 0;
    for (const Json& value : *values) listed |= type_of(value);
    admitted &= listed;
  }
  if (const Json* list = alternatives(schema)) {
    Types listed = 0;
    for (const Json& alternative : *list) listed |= types_of(alternative, depth + 1);
    admitted &= listed;
  }
  if (const Json* all = member_of(schema, "allOf")) {
    for (const Json& part : *all) admitted &= types_of(part, depth + 1);
  }
  return known_[&schema] = admitted;
}

const ArgumentKind& Tool::argument(std::string_view key) const {
  static const ArgumentKind unlisted{types::any};
  const auto found = arguments.find(key);
  return found != arguments.end() ? found->second : unlisted;
}

std::vector<Tool> read_tools(Json& definitions) {
  require(definitions.is_array() || definitions.is_null(), "tools must be an array");
  std::vector<Tool> tools;
  for (Json& definition : definitions) tools.push_back(read_tool(definition));
  return tools;
}

}  // namespace myna::reply
