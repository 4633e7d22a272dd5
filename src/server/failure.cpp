#include "server/failure.h"

#include <new>

#include "engine/request.h"
#include "model/decision_model.h"
#include "server/field.h"

namespace myna::server {
namespace {

int status_of(ErrorKind kind) {
  switch (kind) {
    // Clients retry a 5xx, which cannot help here.
    case ErrorKind::InvalidInput:
    case ErrorKind::Unsupported: return 400;
    case ErrorKind::NotFound: return 404;
    case ErrorKind::OutOfMemory: return 503;
    case ErrorKind::System:
    case ErrorKind::Internal: break;
  }
  return 500;
}

const char* error_type(int status, Dialect dialect) {
  const bool anthropic = dialect == Dialect::Anthropic;
  switch (status) {
    case 401: return "authentication_error";
    case 403: return "permission_error";
    case 404: return "not_found_error";
    case 413: return anthropic ? "request_too_large" : "invalid_request_error";
    case 500: return anthropic ? "api_error" : "server_error";
    case 501: return anthropic ? "api_error" : "not_supported_error";
    case 503: return anthropic ? "overloaded_error" : "unavailable_error";
    default: return "invalid_request_error";
  }
}

Object anthropic_body(const Failure& failure) {
  // Claude Code compacts its history when it meets this wording.
  const std::string message =
      failure.overflow
          ? fmt::format("prompt is too long: {} tokens > {} maximum",
                        failure.overflow->prompt_tokens, failure.overflow->context_length - 1)
          : failure.message;
  const Object error{{"type", error_type(failure.status, Dialect::Anthropic)},
                     {"message", message}};
  return {{"type", "error"}, {"error", error}};
}

}  // namespace

Failure::Failure(const std::exception& error) : message(error.what()) {
  if (const auto* known = dynamic_cast<const Error*>(&error)) status = status_of(known->kind());
  if (const auto* refusal = dynamic_cast<const http::Refusal*>(&error)) status = refusal->status();
  if (const auto* faulty = dynamic_cast<const FieldError*>(&error)) field = faulty->path;
  if (const auto* too_long = dynamic_cast<const PromptTooLong*>(&error)) {
    overflow = {too_long->prompt_tokens, too_long->context_length};
  }
  if (dynamic_cast<const OnlyDecides*>(&error) != nullptr) status = 501;
  if (dynamic_cast<const EngineBusy*>(&error) != nullptr) status = 503;
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    status = 503;
    message = "the server is out of memory";
  }
}

Object Failure::body(Dialect dialect) const {
  if (dialect == Dialect::Ollama) return {{"error", message}};
  if (dialect == Dialect::Anthropic) return anthropic_body(*this);

  Object error{{"message", message},
               {"type", overflow ? "exceed_context_size_error" : error_type(status, dialect)}};
  if (dialect == Dialect::Native) {
    error.add("code", status);
  } else {
    error.add("param", field).add("code", overflow ? Value("context_length_exceeded") : Value());
  }
  if (overflow) {
    error.add("n_prompt_tokens", overflow->prompt_tokens).add("n_ctx", overflow->context_length);
  }
  return {{"error", error}};
}

http::Response Failure::response(Dialect dialect) const {
  http::Response response{.status = status, .body = body(dialect).text()};
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

std::string Failure::stream_ending(Dialect dialect) const {
  const std::string text = body(dialect).text();
  if (dialect == Dialect::Ollama) return text + "\n";
  return (dialect == Dialect::Anthropic ? "event: error\ndata: " : "data: ") + text + "\n\n";
}

}  // namespace myna::server
