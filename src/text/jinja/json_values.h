// JSON as template values.
#pragma once

#include <string_view>

#include "base/json.h"
#include "text/jinja/value.h"

namespace myna::jinja {

/// With `literal`, every string and key is marked as a user's text. No budget pays for the result.
Value from_json(const Json& json, bool literal);
Value from_json_text(std::string_view text, bool literal);

/// An empty list or dict that no budget pays for.
Value make_input(Kind kind);

}  // namespace myna::jinja
