// What every function of the C interface does at its edge: checks pointers, and turns exceptions
// into errors.
#pragma once

#include <span>
#include <string_view>

#include "base/error.h"
#include "myna.h"

namespace myna::api {

/// For the exception being handled.
myna_error* current_error() noexcept;

template <class Body>
myna_error* guarded(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

template <class Value>
Value* given(Value* pointer, std::string_view name) {
  if (pointer == nullptr) fail("the argument '{}' is NULL", name);
  return pointer;
}

template <class Value>
std::span<const Value> given(const Value* values, size_t count, std::string_view name) {
  return {count == 0 ? values : given(values, name), count};
}

/// Clears an output, as it must be if the call then fails.
template <class Value>
Value& output(Value* pointer, std::string_view name) {
  return *given(pointer, name) = {};
}

}  // namespace myna::api
