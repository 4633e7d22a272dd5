// The log of a program that runs for a long time, which nobody may be reading.
#pragma once

#include <filesystem>

namespace myna {

/// From here on each line starts with the time, and one that standard error has no room for is
/// dropped, so that a reader who has stopped cannot stop the program. A `file` that is not empty
/// gets every line too, at its end. Call it before a second thread starts.
void start_service_log(const std::filesystem::path& file);

}  // namespace myna
