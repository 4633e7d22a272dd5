// OpenAI's chat completions, and the routes that take the same request.
#include <algorithm>

#include "server/job_fields.h"
#include "server/prepare.h"
#include "server/routes/openai_shapes.h"
#include "server/routes/routes.h"
#include "server/run.h"

namespace myna::server::openai {
namespace {

Message read_chat_message(const Field& field) {
  Message message{field["role"].text(), read_content(field["content"]),
                  field.any_of({"reasoning_content", "reasoning", "thinking"}).text_or("")};
  if (message.role != "assistant") field["content"].required();
  message.lacks_content = !field["content"] && field["tool_calls"].size() > 0;
  field["function_call"].refuse_if_set("use tool_calls");
  field["audio"].refuse_if_set();
  for (const Field& call : field["tool_calls"]) {
    const Field function = call["function"];
    message.add_call(call["id"].text_or(""), function["name"].text(), function["arguments"]);
  }
  constexpr std::string_view known[] = {"role",      "content",  "reasoning_content",
                                        "reasoning", "thinking", "tool_calls"};
  for (const auto& [key, value] : field.members()) {
    if (value && std::count(std::begin(known), std::end(known), key) == 0) {
      message.extras.add(key, value);
    }
  }
  return message;
}

Conversation read_chat(Call& call) {
  const Field& body = call.body;
  body["functions"].refuse_if_set("use tools");
  body["audio"].refuse_if_set();
  for (const Field& modality : body["modalities"]) modality.choice({"text"});
  body["web_search_options"].refuse_if_set();
  body["chat_template"].refuse_if_set("start the server with --chat-template-file");

  Conversation conversation(call);
  for (const Field& message : body["messages"].required()) {
    conversation.messages.push_back(read_chat_message(message));
  }
  conversation.tools = read_tools(call, body["tools"]);
  conversation.tool_choice = read_tool_choice(body);
  conversation.format = read_output_format(body);
  const Field reasoning = body["reasoning"];
  conversation.set_effort(reasoning.is_object() ? reasoning["effort"] : Field());
  conversation.set_effort(body["reasoning_effort"]);
  if (body["continue_final_message"].boolean_or(false)) {
    conversation.ending = Conversation::Ending::SameTurn;
  } else if (const Field opens = body["add_generation_prompt"]) {
    conversation.ending =
        opens.boolean() ? Conversation::Ending::NewTurn : Conversation::Ending::Closed;
  }
  return conversation;
}

Job read_chat_job(Call& call) {
  const Field& body = call.body;
  body["echo"].refuse_if_set("use /v1/completions");
  Job job = read_job(call, body, {"max_completion_tokens", "max_tokens", "n_predict"});
  read_copies(call, job);
  if (body["logprobs"].boolean_or(false)) {
    job.request.logprobs = read_top_logprobs(call, body["top_logprobs"]);
  } else {
    body["top_logprobs"].refuse_if_set("it needs logprobs to be true");
    read_native_logprobs(call, job);
  }
  prepare_chat(call, read_chat(call), job);
  return job;
}

Object describe_call(const Part& part, const std::string& arguments) {
  return {{"id", part.call_id},
          {"type", "function"},
          {"function", Object{{"name", part.call_name}, {"arguments", arguments}}}};
}

Value chat_logprobs(Call& call, std::span<const ScoredToken> scores) {
  return scores.empty() ? Value() : Value(Object{{"content", describe_scores(call, scores)}});
}

Object whole_message(const Reply& reply) {
  const std::string text = reply.joined(Part::Kind::Text);
  const std::string reasoning = reply.joined(Part::Kind::Reasoning);
  Object message{{"role", "assistant"},
                 {"content", text.empty() && reply.calls > 0 ? Value() : Value(text)}};
  if (!reasoning.empty()) message.add("reasoning_content", reasoning);
  List calls;
  for (const Part& part : reply.parts) {
    if (part.kind == Part::Kind::Call) calls.add(describe_call(part, part.text));
  }
  if (!calls.empty()) message.add("tool_calls", calls);
  return message;
}

/// Clients join repeated strings, so a call's id and name are sent once.
Object chat_delta(const Delta& delta) {
  if (delta.part.kind == Part::Kind::Text) return {{"content", delta.text}};
  if (delta.part.kind == Part::Kind::Reasoning) return {{"reasoning_content", delta.text}};
  Object call = delta.opens_part ? describe_call(delta.part, delta.text)
                                 : Object{{"function", Object{{"arguments", delta.text}}}};
  return {{"tool_calls", List::of(call.add("index", delta.part.call_index))}};
}

void stream_chat(Call& call, const Job& job, Run& run) {
  const Object head = envelope(call, "chatcmpl-", "chat.completion.chunk");
  const auto chunk = [&](const Reply& reply, const Object& delta, const Value& logprobs = {},
                         const Value& reason = {}) {
    const Object choice{{"index", reply.index},
                        {"delta", delta},
                        {"logprobs", logprobs},
                        {"finish_reason", reason}};
    return stream_chunk(call, head, choice, reply);
  };
  const auto on_step = [&](const Reply& reply, const Step& step) {
    const bool is_scored = step.token != nullptr && step.token->score;
    Value logprobs = is_scored ? chat_logprobs(call, {&reply.scores.back(), 1}) : Value();
    if (is_scored && step.deltas.empty()) call.send_event(chunk(reply, {}, logprobs));
    for (const Delta& delta : step.deltas) {
      call.send_event(chunk(reply, chat_delta(delta), std::exchange(logprobs, {})));
    }
  };
  // Load tools take the first chunk as the first token, so the role waits for the prompt.
  const auto on_prompt = [&](const Reply& reply, const PromptEvent& event) {
    if (event.done_tokens < event.total_tokens) return;
    call.send_event(chunk(reply, {{"role", "assistant"}, {"content", nullptr}}));
  };
  const auto on_finish = [&](const Reply& reply) {
    call.send_event(chunk(reply, {}, {}, finish_reason(reply)));
  };
  call.begin_events();
  end_stream(call, head, job,
             run.follow({on_prompt, on_step, on_finish, [&] { call.send_comment(); }}));
}

}  // namespace

void chat(Call& call) {
  const Job job = read_chat_job(call);
  const bool streams = wants_stream(call.body);
  Run run(call, job);
  if (streams) return stream_chat(call, job, run);

  const std::vector<Reply> replies = run.follow();
  List choices;
  for (const Reply& reply : replies) {
    choices.add(Object{{"index", reply.index},
                       {"message", whole_message(reply)},
                       {"logprobs", chat_logprobs(call, reply.scores)},
                       {"finish_reason", finish_reason(reply)}});
  }
  call.reply(envelope(call, "chatcmpl-", "chat.completion")
                 .add("choices", choices)
                 .add_all(usage_and_timings(job, replies)));
}

void count_chat_tokens(Call& call) {
  const size_t count = encode_prompt(call, render_prompt(call, read_chat(call))).size();
  call.reply(Object{{"object", "response.input_tokens"}, {"input_tokens", count}});
}

void apply_template(Call& call) {
  call.reply(Object{{"prompt", render_template(call, read_chat(call)).text}});
}

}  // namespace myna::server::openai
