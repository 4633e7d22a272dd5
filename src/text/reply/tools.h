// The tools of a request, and what their schemas say about the types of values.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/json.h"

namespace myna::reply {

/// A set of JSON types.
using Types = unsigned;

namespace types {
inline constexpr Types string = 1, number = 2, boolean = 4, null = 8, object = 16, array = 32;
inline constexpr Types any = 63;
}  // namespace types

Types type_of(const Json& value);
/// JSON Schema's name for a set of one type.
std::string_view type_name(Types type);

/// Null unless `object` is an object with that key.
const Json* member_of(const Json& object, std::string_view key);
/// Calls and tools keep their details under "function", or sometimes at their top level.
const Json& details_of(const Json& tool_or_call);

/// Looks through the references and alternatives of one schema, which must outlive it.
class SchemaIndex {
 public:
  explicit SchemaIndex(const Json& root) : root_(&root) {}

  /// What a `$ref`, or an `allOf` of one, stands for; any other schema itself.
  const Json& resolve(const Json& schema) const;
  /// The list under `anyOf` or `oneOf`, if there is one.
  static const Json* alternatives(const Json& schema);
  /// Every type that the schema may admit.
  Types types_of(const Json& schema, int depth = 0);

 private:
  const Json* root_;
  std::unordered_map<const Json*, Types> known_;
};

/// What tells whether an argument's bare text is a string.
struct ArgumentKind {
  Types types = 0;
  std::vector<std::string_view> listed_strings;
};

struct Tool {
  const ArgumentKind& argument(std::string_view key) const;

  std::string name;
  const Json* schema = nullptr;  ///< Always of an object.
  std::map<std::string, ArgumentKind, std::less<>> arguments;
};

/// Completes the schemas of OpenAI tool definitions in place. The tools point into them.
std::vector<Tool> read_tools(Json& definitions);

}  // namespace myna::reply
