#include "text/jinja/json_values.h"

#include <nlohmann/json.hpp>

namespace myna::jinja {

Value from_json(const Json& json, bool literal) {
  if (json.is_string()) return Value::of_text(json.get_ref<const std::string&>(), literal);
  if (json.is_boolean()) return Value::of_bool(json.get<bool>());
  if (json.is_number_unsigned()) return Value::of_unsigned(json.get<uint64_t>());
  if (json.is_number_integer()) return Value::of_integer(json.get<int64_t>());
  if (json.is_number_float()) return Value::of_float(json.get<double>());
  if (!json.is_structured()) return Value::none();
  Value result = make_input(json.is_array() ? Kind::List : Kind::Dict);
  auto& container = result.as<Container>();
  for (auto member = json.begin(); member != json.end(); ++member) {
    if (json.is_array()) {
      container.items.push_back(from_json(*member, literal));
    } else {
      container.set(Value::of_text(member.key(), literal), from_json(*member, literal));
    }
  }
  return result;
}

Value from_json_text(std::string_view text, bool literal) {
  return from_json(parse_json(text, "a string"), literal);
}

Value make_input(Kind kind) { return {kind, std::make_shared<Container>()}; }

}  // namespace myna::jinja
