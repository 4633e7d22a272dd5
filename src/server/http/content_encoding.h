// Request bodies that a client has compressed.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "server/http/message.h"

namespace myna::http {

/// Nothing if the body is as it came. Takes zstd, which TypeSafe's client sends unasked; any other
/// encoding, and a result of more than `max_bytes`, is a Refusal.
std::optional<std::string> decoded_body(const Request& request, size_t max_bytes);

}  // namespace myna::http
