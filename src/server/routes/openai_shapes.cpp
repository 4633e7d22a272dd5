#include "server/routes/openai_shapes.h"

namespace myna::server::openai {
namespace {

bool wants_usage_chunk(const Field& body) {
  return body["stream_options"]["include_usage"].boolean_or(false);
}

bool wants_running_usage(const Field& body) {
  return body["stream_options"]["continuous_usage_stats"].boolean_or(false);
}

bool wants_running_timings(const Field& body) {
  return body["timings_per_token"].boolean_or(false);
}

Object token_counts(int64_t prompt, int64_t generated) {
  return {{"prompt_tokens", prompt},
          {"completion_tokens", generated},
          {"total_tokens", prompt + generated}};
}

}  // namespace

std::vector<Tool> read_tools(Call& call, const Field& list) {
  std::vector<Tool> tools;
  for (const Field& tool : list) {
    tool["type"].choice({"function"});
    tools.push_back(read_tool(call, tool["function"]));
    if (tool["type"]) tools.back().as_given = tool;
  }
  return tools;
}

ToolChoice read_tool_choice(const Field& body) {
  ToolChoice choice{.parallel = body["parallel_tool_calls"].boolean_or(true)};
  const Field field = body["tool_choice"];
  if (field.is_object()) {
    field["type"].choice({"function", "custom"});
    choice.kind = ToolChoice::Kind::Required;
    choice.name = (field["function"] ? field["function"] : field)["name"].text();
  } else if (const std::string word = field.choice({"auto", "none", "required"}); word != "auto") {
    choice.kind = word == "none" ? ToolChoice::Kind::None : ToolChoice::Kind::Required;
  }
  return choice;
}

bool wants_stream(const Field& body) {
  wants_usage_chunk(body);
  wants_running_usage(body);
  wants_running_timings(body);
  return body["stream"].boolean_or(false);
}

Object envelope(Call& call, std::string_view id_prefix, std::string_view object) {
  return {{"id", random_id(id_prefix)},
          {"object", object},
          {"created", unix_time()},
          {"model", call.model().name()},
          {"system_fingerprint", "myna-" + call.settings.version}};
}

const char* finish_reason(const Reply& reply) {
  if (reply.is_cut_short()) return "length";
  return reply.asks_for_tools() ? "tool_calls" : "stop";
}

Object usage_and_timings(const Job& job, std::span<const Reply> replies) {
  int64_t prompt = 0;
  int64_t cached = 0;
  int64_t generated = 0;
  int64_t reasoning = 0;
  for (const Reply& reply : replies) {
    generated += reply.finish.timings.generated_tokens;
    reasoning += reply.reasoning_tokens;
    if (reply.index % job.copies != 0) continue;
    prompt += reply.finish.timings.prompt_tokens;
    cached += reply.finish.timings.cached_tokens;
  }
  Object usage = token_counts(prompt, generated);
  usage.add("prompt_tokens_details", Object{{"cached_tokens", cached}})
      .add("completion_tokens_details", Object{{"reasoning_tokens", reasoning}});
  return {{"usage", usage}, {"timings", replies.front().timings()}};
}

Object stream_chunk(Call& call, const Object& head, const Object& choice, const Reply& reply) {
  Object chunk = head;
  chunk.add("choices", List::of(choice));
  if (reply.is_finished || wants_running_timings(call.body)) chunk.add("timings", reply.timings());
  if (wants_running_usage(call.body)) {
    const Timings& timings = reply.finish.timings;
    chunk.add("usage", token_counts(timings.prompt_tokens, timings.generated_tokens));
  }
  return chunk;
}

void end_stream(Call& call, const Object& head, const Job& job, std::span<const Reply> replies) {
  if (wants_usage_chunk(call.body)) {
    call.send_event(Object(head).add("choices", List()).add_all(usage_and_timings(job, replies)));
  }
  call.send_done();
}

List describe_bytes(std::string_view bytes) {
  List list;
  for (const char byte : bytes) list.add(static_cast<unsigned char>(byte));
  return list;
}

List describe_scores(Call& call, std::span<const ScoredToken> scores) {
  const Tokenizer* tokenizer = call.model().engine().loaded().tokenizer.get();
  const auto describe = [&](Token token, float logprob) {
    const std::string_view piece = tokenizer != nullptr ? tokenizer->piece(token) : "";
    return Object{
        {"id", token}, {"token", piece}, {"bytes", describe_bytes(piece)}, {"logprob", logprob}};
  };
  List list;
  for (const ScoredToken& score : scores) {
    List top;
    for (const TokenScore& other : score.top) top.add(describe(other.token, other.logprob));
    list.add(describe(score.token, score.logprob).add("top_logprobs", top));
  }
  return list;
}

}  // namespace myna::server::openai
