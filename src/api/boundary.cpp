#include "api/boundary.h"

#include <cstdlib>
#include <new>
#include <string>
#include <system_error>

#include "engine/request.h"

struct myna_error {
  int32_t code;
  std::string message;
};

namespace myna::api {
namespace {

/// Needs no memory at the moment when there is none.
myna_error* out_of_memory_error() {
  static myna_error error = {MYNA_ERROR_OUT_OF_MEMORY, "out of memory"};
  return &error;
}

int32_t error_code_of(const Error& error) {
  if (dynamic_cast<const PromptTooLong*>(&error)) return MYNA_ERROR_PROMPT_TOO_LONG;
  if (dynamic_cast<const EngineBusy*>(&error)) return MYNA_ERROR_BUSY;
  switch (error.kind()) {
    case ErrorKind::InvalidInput: return MYNA_ERROR_INVALID_INPUT;
    case ErrorKind::NotFound: return MYNA_ERROR_NOT_FOUND;
    case ErrorKind::Unsupported: return MYNA_ERROR_UNSUPPORTED;
    case ErrorKind::OutOfMemory: return MYNA_ERROR_OUT_OF_MEMORY;
    case ErrorKind::System: return MYNA_ERROR_SYSTEM;
    default: return MYNA_ERROR_INTERNAL;
  }
}

myna_error* describe_current_exception() {
  try {
    throw;
  } catch (const Error& error) {
    return new myna_error{error_code_of(error), error.what()};
  } catch (const std::bad_alloc&) {
    return out_of_memory_error();
  } catch (const std::system_error& error) {
    return new myna_error{MYNA_ERROR_SYSTEM, error.what()};
  } catch (const std::exception& error) {
    return new myna_error{MYNA_ERROR_INTERNAL, error.what()};
  } catch (...) {
    return new myna_error{MYNA_ERROR_INTERNAL, "an unknown exception"};
  }
}

}  // namespace

myna_error* current_error() noexcept {
  try {
    return describe_current_exception();
  } catch (const std::bad_alloc&) {
    return out_of_memory_error();
  }
}

}  // namespace myna::api

const char* myna_version() { return MYNA_VERSION; }

int32_t myna_error_code(const myna_error* error) { return error ? error->code : 0; }

const char* myna_error_message(const myna_error* error) {
  return error ? error->message.c_str() : "";
}

void myna_error_free(myna_error* error) {
  if (error != myna::api::out_of_memory_error()) delete error;
}

void myna_free(void* memory) { std::free(memory); }
