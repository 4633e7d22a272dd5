// Reads a request of OpenAI's Responses API, with the stored responses that it refers to.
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
  List items;                                 ///< The whole input, with that of earlier responses.
};

ResponseRequest read_response_request(Call& call);

/// Keeps a response and its items, for later requests to fetch, continue or refer to.
void store_response(Call& call, const ResponseRequest& request, const Object& response);

}  // namespace myna::server::openai
