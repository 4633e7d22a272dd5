// Turns an exception into the error that each API's clients know.
#pragma once

#include <exception>
#include <optional>
#include <string>

#include "server/http/message.h"
#include "server/json_text.h"

namespace myna::server {

/// Responses is OpenAi, but for the end of a stream that fails, which its route writes itself.
enum class Dialect { OpenAi, Responses, Anthropic, Ollama, Native };

struct Failure {
  struct Overflow {
    int prompt_tokens;
    int context_length;
  };

  explicit Failure(const std::exception& error);

  Object body(Dialect dialect) const;
  http::Response response(Dialect dialect) const;
  /// What ends a stream that has already begun.
  std::string stream_ending(Dialect dialect) const;

  int status = 500;
  std::string message;
  std::optional<std::string> field;
  std::optional<Overflow> overflow;
};

}  // namespace myna::server
