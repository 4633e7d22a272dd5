// Answers typed questions about a state with probabilities, and generates nothing.
#pragma once

#include <stop_token>
#include <string>

#include "base/json.h"
#include "engine/engine.h"

namespace myna {

class ReplyFormat;

struct DecisionOptions {
  std::string model_name;  ///< For the reply.
  /// Needed by a chat model, to start its answer after any reasoning.
  const ReplyFormat* reply_format = nullptr;
  std::stop_token stop;
};

/// False for a model that only embeds or ranks.
bool can_decide(const LoadedModel& loaded);

/// Takes and gives the JSON of POST /v1/systemone. What the prompts of a request have in common is
/// computed once, and each goes on from a fork of that. Any thread may call it. Throws as
/// `Engine::submit` does, and an Unsupported error for media or a model that cannot decide.
std::string decide(Engine& engine, const Json& request, const DecisionOptions& options);

}  // namespace myna
