// The values of `format` that are enforced.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace myna::grammar {

/// A regular expression that the whole string must match.
std::optional<std::string> format_pattern(std::string_view format);

}  // namespace myna::grammar
