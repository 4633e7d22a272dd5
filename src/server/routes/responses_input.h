// Reads a request of OpenAI's Responses API.
#pragma once

#include <map>
#include <string>

#include "server/conversation.h"

namespace myna::server::openai {

/// Models know only functions, so a custom tool becomes a function of one string named "input",
/// and the tools of a namespace get its name in front. This is the way back.
struct ToolOrigin {
  std::string name;
  std::string space;
  bool is_custom = false;
};

struct ResponseRequest {
  Conversation conversation;
  std::map<std::string, ToolOrigin> origins;  ///< By the name that the model sees.
};

ResponseRequest read_response_request(Call& call);

}  // namespace myna::server::openai
