// JSON values. Only declarations are here: a source file that looks inside one includes
// <nlohmann/json.hpp> itself, because that header is slow to compile.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

namespace myna {

/// Keeps the order of keys, as chat templates need. Finding a key takes linear time.
using Json = nlohmann::ordered_json;

inline constexpr int max_json_depth = 512;

/// Parses in linear time. Errors begin with `origin`, a file name or "request body".
Json parse_json(std::string_view text, std::string_view origin);

/// Compact text by default; bytes that are not UTF-8 become U+FFFD.
std::string dump_json(const Json& value, int indent = -1);

}  // namespace myna
