#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace myna {

/// The fewest edits of one letter that turn one name into the other, ignoring case.
size_t name_distance(std::string_view name, std::string_view other);

/// Empty if there are no candidates.
std::string nearest_name(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace myna
