// JSON as Python writes it into the settings files of a model.
#pragma once

#include <string_view>

#include "base/json.h"

namespace myna {

/// As `parse_json`, but also reads Infinity (as 1e308) and NaN (as null).
Json parse_python_json(std::string_view text, std::string_view origin);

}  // namespace myna
