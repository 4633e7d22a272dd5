// The one exception type. Bad input is reported through it and never aborts.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace myna {

/// Lets a caller choose an exit code or an HTTP status without reading the message.
enum class ErrorKind { InvalidInput, NotFound, Unsupported, OutOfMemory, System, Internal };

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... arguments) {
  throw_error(kind, format, fmt::make_format_args(arguments...));
}

/// Throws an InvalidInput error.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) {
  throw_error(ErrorKind::InvalidInput, format, fmt::make_format_args(arguments...));
}

/// Throws an InvalidInput error unless the condition holds. The arguments are always evaluated.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... arguments) {
  if (!condition) [[unlikely]] {
    throw_error(ErrorKind::InvalidInput, format, fmt::make_format_args(arguments...));
  }
}

}  // namespace myna
