// Dates and times in the machine's time zone.
#pragma once

#include <ctime>
#include <string>

namespace myna {

/// `pattern` is that of strftime.
std::string format_local_time(std::time_t time, const std::string& pattern);

}  // namespace myna
