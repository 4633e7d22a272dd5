// The pieces of OpenAI's requests and replies that several routes use.
#pragma once

#include <span>

#include "server/conversation.h"
#include "server/job.h"

namespace myna::server::openai {

/// A list of {"type": "function", "function": {...}}.
std::vector<Tool> read_tools(Call& call, const Field& list);
/// `tool_choice` and `parallel_tool_calls`.
ToolChoice read_tool_choice(const Field& body);
/// `stream`. Also checks `stream_options`, while an error can still have a status.
bool wants_stream(const Field& body);

/// The members that open a completion and each of its chunks.
Object envelope(Call& call, std::string_view id_prefix, std::string_view object);
const char* finish_reason(const Reply& reply);
/// `usage` and llama-server's `timings`. A prompt counts once, however many replies it has.
Object usage_and_timings(const Job& job, std::span<const Reply> replies);
/// With the timings if it is the reply's last, and the usage or timings so far if they were asked
/// for.
Object stream_chunk(Call& call, const Object& head, const Object& choice, const Reply& reply);
/// The chunk of usage, if it was asked for, and the closing mark.
void end_stream(Call& call, const Object& head, const Job& job, std::span<const Reply> replies);

/// Each token with its id, text, bytes, logprob and top_logprobs.
List describe_scores(Call& call, std::span<const ScoredToken> scores);
List describe_bytes(std::string_view bytes);

}  // namespace myna::server::openai
