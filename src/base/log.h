// Messages for the person who runs myna, on standard error. They never hold prompt text.
#pragma once

#include <fmt/core.h>

namespace myna {

enum class LogLevel { Debug, Info, Warning, Error };

void set_log_level(LogLevel level);
void write_log(LogLevel level, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
void log(LogLevel level, fmt::format_string<Args...> format, Args&&... arguments) {
  write_log(level, format, fmt::make_format_args(arguments...));
}

}  // namespace myna
