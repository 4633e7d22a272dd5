// Named values that a command prints for scripts to read.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace myna {

/// `std::monostate` is a value that does not apply.
using RecordValue = std::variant<std::monostate, bool, int64_t, double, std::string,
                                 std::vector<int64_t>, std::vector<double>>;
using Record = std::vector<std::pair<std::string, RecordValue>>;

/// As a JSON object: on one line, or with `indent` spaces for each level.
std::string record_json(const Record& record, int indent = -1);

}  // namespace myna
