// Owns a JSON document that may be large.
#pragma once

#include <memory>

#include "base/json.h"

namespace myna {

/// The library allocates to destroy a value that has children, and aborts if that fails. The result
/// is destroyed without allocating.
std::shared_ptr<const Json> share_json(Json&& value);

}  // namespace myna
