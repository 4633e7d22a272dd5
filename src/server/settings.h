// What the person who runs the server chooses, apart from the engines and the socket.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checkpoint/hub.h"
#include "engine/request.h"
#include "server/field.h"
#include "server/output_format.h"

namespace myna::server {

struct AccessRules {
  std::vector<std::string> api_keys;  ///< With none, anyone who can connect is served.
  /// Names by which a loopback server may be reached, beside localhost. "*": any.
  std::vector<std::string> hosts;
  /// Web pages that may call the server, beside its own and those on loopback. "*": any.
  std::vector<std::string> origins;
};

struct RequestLimits {
  size_t decoded_body_bytes = size_t{128} << 20;  ///< Of a body that came compressed.
  size_t messages = 200'000;
  size_t tools = 4096;
  size_t tool_name_bytes = 1024;
  size_t stop_strings = 1024;
  size_t stop_string_bytes = 4096;
  size_t choices = 1024;  ///< Prompts times `n`.
  size_t top_logprobs = 1024;
  size_t embedding_inputs = 16384;
  size_t json_whitespace = 64;  ///< Between two tokens of structured output.
};

struct ReasoningOptions {
  std::optional<bool> enabled;  ///< Absent: as the template likes.
  std::string effort;
  int budget = -1;          ///< In tokens. -1: none.
  bool in_content = false;  ///< Leaves the reasoning and its markers in the reply's text.
};

/// What the requests to one model get where they do not say otherwise.
struct RequestDefaults {
  Request request;
  ReasoningOptions reasoning;
  Field template_variables;
  OutputFormat format;
  bool continues_assistant = true;  ///< Or else a last message of the assistant's is answered.
  int embedding_norm = 2;           ///< llama.cpp's --embd-normalize.
};

struct Settings {
  AccessRules access;
  RequestLimits limits;
  HubOptions hub;  ///< For the models that clients pull.

  std::string version;
  std::string path_prefix;
  bool web_page = true;
  bool slots = true;
  std::string slot_folder;                      ///< Where clients may save slots. Empty: nowhere.
  size_t max_stored_bytes = size_t{256} << 20;  ///< Of the responses that later ones can continue.
  double keep_alive_seconds = 15;               ///< 0 or less: none are sent.
  /// A step of the engine that takes longer makes the health check fail.
  double stall_seconds = 300;
};

}  // namespace myna::server
