// The form that a request demands of its answer.
#pragma once

#include "server/field.h"

namespace myna::server {

struct OutputFormat {
  enum class Kind { Free, AnyObject, JsonSchema, Regex, Gbnf };

  Kind kind = Kind::Free;
  Field source;  ///< The schema, pattern or grammar; errors name this field.
};

/// An object of type "text", "json_object" or "json_schema", in any API's layout.
OutputFormat read_typed_format(const Field& field);

/// `response_format`, `json_schema`, `grammar` or `regex`: at most one of them.
OutputFormat read_output_format(const Field& body);

}  // namespace myna::server
