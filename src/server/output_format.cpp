#include "server/output_format.h"

namespace myna::server {

OutputFormat read_typed_format(const Field& field) {
  const std::string type = field["type"].choice({"text", "json_object", "json_schema"});
  if (type == "text") return {};
  const Field schema = field["json_schema"] ? field["json_schema"]["schema"] : field["schema"];
  if (!schema && type == "json_object") return {OutputFormat::Kind::AnyObject, field};
  return {OutputFormat::Kind::JsonSchema, schema.required()};
}

OutputFormat read_output_format(const Field& body) {
  OutputFormat format = read_typed_format(body["response_format"]);
  const auto consider = [&](OutputFormat::Kind kind, const Field& field) {
    if (!field || (field.is_text() && field.text().empty())) return;
    if (format.kind != OutputFormat::Kind::Free) {
      field.reject("cannot be combined with another schema, grammar or pattern");
    }
    format = {kind, field};
  };
  consider(OutputFormat::Kind::JsonSchema, body["json_schema"]);
  consider(OutputFormat::Kind::Gbnf, body["grammar"]);
  consider(OutputFormat::Kind::Regex, body["regex"]);
  for (const char* name :
       {"guided_json", "guided_regex", "guided_choice", "guided_grammar", "structured_outputs"}) {
    body[name].refuse_if_set("use response_format, regex or grammar");
  }
  return format;
}

}  // namespace myna::server
