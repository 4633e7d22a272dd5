// Anthropic's Messages API.
#include "server/job_fields.h"
#include "server/prepare.h"
#include "server/routes/routes.h"
#include "server/run.h"

namespace myna::server::anthropic {
namespace {

void append_line(std::string& text, const std::string& more) {
  text += (text.empty() ? "" : "\n") + more;
}

/// Claude Code's note for billing changes with each request, and would void the prefix cache.
std::string without_billing_note(const std::string& text) {
  if (!text.starts_with("x-anthropic-billing-header:")) return text;
  const size_t line_end = text.find('\n');
  return line_end == std::string::npos ? "" : text.substr(line_end + 1);
}

std::string read_system(const Field& system) {
  if (!system.is_list()) return without_billing_note(system.text_or(""));
  std::string text;
  for (const Field& block : system) append_line(text, without_billing_note(block["text"].text()));
  return text;
}

/// That of a block of type text, document or tool_reference.
std::string block_text(const Field& block) {
  const std::string type = block["type"].choice({"text", "document", "tool_reference"});
  if (type != "document") return block[type == "text" ? "text" : "tool_name"].text();
  const Field source = block["source"];
  std::string text = block["title"].text_or("");
  append_line(text, source["type"].choice({"text", "content"}) == "text"
                        ? source["data"].text()
                        : read_content(source["content"]));
  return text;
}

Message read_tool_result(const Field& block) {
  const Field content = block["content"];
  std::string text = content.is_list() ? "" : content.text_or("");
  for (const Field& part : content.is_list() ? content : Field())
    append_line(text, block_text(part));
  return {.role = "tool",
          .content = (block["is_error"].boolean_or(false) ? "Error: " : "") + text,
          .extras = {{"tool_call_id", block["tool_use_id"].text()}}};
}

/// Each tool result becomes a message of its own, ahead of the text that came with it.
void read_message(const Field& field, std::vector<Message>& messages) {
  Message message{.role = field["role"].required().choice({"user", "assistant", "system"})};
  const Field content = field["content"].required();
  bool has_results = false;
  if (!content.is_list()) message.content = content.text();
  for (const Field& block : content.is_list() ? content : Field()) {
    const std::string type = block["type"].choice(
        {"text", "document", "thinking", "redacted_thinking", "tool_use", "tool_result"});
    if (type == "text" || type == "document") append_line(message.content, block_text(block));
    if (type == "thinking") append_line(message.reasoning, block["thinking"].text());
    if (type == "tool_use")
      message.add_call(block["id"].text(), block["name"].text(), block["input"]);
    if (type == "tool_result") {
      has_results = true;
      messages.push_back(read_tool_result(block));
    }
  }
  if (!has_results || !message.content.empty()) messages.push_back(std::move(message));
}

ToolChoice read_tool_choice(const Field& field) {
  ToolChoice choice{.parallel = !field["disable_parallel_tool_use"].boolean_or(false)};
  const std::string type = field["type"].choice({"auto", "any", "tool", "none"});
  if (type == "none") choice.kind = ToolChoice::Kind::None;
  if (type == "any" || type == "tool") choice.kind = ToolChoice::Kind::Required;
  if (type == "tool") choice.name = field["name"].text();
  return choice;
}

Conversation read_conversation(Call& call) {
  const Field& body = call.body;
  body["mcp_servers"].refuse_if_set();
  Conversation conversation(call);
  if (std::string system = read_system(body["system"]); !system.empty()) {
    conversation.messages.push_back({"system", std::move(system)});
  }
  for (const Field& message : body["messages"].required()) {
    read_message(message, conversation.messages);
  }
  for (const Field& tool : body["tools"]) {
    tool["type"].choice({"custom"});
    conversation.tools.push_back(read_tool(call, tool, "input_schema"));
  }
  conversation.tool_choice = read_tool_choice(body["tool_choice"]);
  const Field output = body["output_config"];
  conversation.format =
      read_typed_format(output["format"] ? output["format"] : body["output_format"]);
  conversation.reasoning.effort = output["effort"].text_or(conversation.reasoning.effort);
  if (const Field thinking = body["thinking"]) {
    conversation.reasoning.enabled =
        thinking["type"].choice({"enabled", "adaptive", "disabled"}) != "disabled";
    thinking["budget_tokens"].read(conversation.reasoning.budget);
  }
  return conversation;
}

/// A block whose text, or input, is `text`.
Object content_block(const Part& part, const std::string& text) {
  switch (part.kind) {
    case Part::Kind::Text: return {{"type", "text"}, {"text", text}};
    case Part::Kind::Reasoning:
      return {{"type", "thinking"}, {"thinking", text}, {"signature", ""}};
    case Part::Kind::Call: break;
  }
  return {{"type", "tool_use"},
          {"id", part.call_id},
          {"name", part.call_name},
          {"input", arguments_object(text)}};
}

Object block_delta(const Delta& delta) {
  switch (delta.part.kind) {
    case Part::Kind::Text: return {{"type", "text_delta"}, {"text", delta.text}};
    case Part::Kind::Reasoning: return {{"type", "thinking_delta"}, {"thinking", delta.text}};
    case Part::Kind::Call: break;
  }
  return {{"type", "input_json_delta"}, {"partial_json", delta.text}};
}

Object stop_members(const Reply& reply) {
  const char* reason = reply.asks_for_tools() ? "tool_use" : "end_turn";
  Value sequence;
  if (reply.finish.reason == FinishReason::TokenLimit) reason = "max_tokens";
  if (reply.finish.reason == FinishReason::ContextFull) reason = "model_context_window_exceeded";
  if (reply.finish.reason == FinishReason::StopString) {
    reason = "stop_sequence";
    sequence = reply.finish.stop_string;
  }
  return {{"stop_reason", reason}, {"stop_sequence", sequence}};
}

Object usage(const Timings& timings) {
  return {{"input_tokens", timings.prompt_tokens - timings.cached_tokens},
          {"cache_read_input_tokens", timings.cached_tokens},
          {"cache_creation_input_tokens", 0},
          {"output_tokens", timings.generated_tokens}};
}

Object message_with(Call& call, const List& content, const Object& stop, const Timings& timings) {
  return Object{{"id", random_id("msg_")},      {"type", "message"},  {"role", "assistant"},
                {"model", call.model().name()}, {"content", content}, {"usage", usage(timings)}}
      .add_all(stop);
}

void stream_message(Call& call, const Job& job, Run& run) {
  int block = -1;
  bool is_thinking = false;
  const auto send_delta = [&](const Object& delta) {
    call.send_typed_event("content_block_delta", {{"index", block}, {"delta", delta}});
  };
  const auto close_block = [&] {
    if (is_thinking) send_delta({{"type", "signature_delta"}, {"signature", ""}});
    if (block >= 0) call.send_typed_event("content_block_stop", {{"index", block}});
  };
  const auto on_step = [&](const Reply& /*reply*/, const Step& step) {
    for (const Delta& delta : step.deltas) {
      if (delta.opens_part) {
        close_block();
        is_thinking = delta.part.kind == Part::Kind::Reasoning;
        call.send_typed_event(
            "content_block_start",
            {{"index", ++block}, {"content_block", content_block(delta.part, "")}});
      }
      if (!delta.text.empty()) send_delta(block_delta(delta));
    }
  };
  call.begin_events();
  const Object message = message_with(call, {}, {{"stop_reason", {}}, {"stop_sequence", {}}},
                                      {.prompt_tokens = static_cast<int>(job.prompts[0].size())});
  call.send_typed_event("message_start", {{"message", message}});
  const auto keep_alive = [&] { call.send_typed_event("ping", {}); };
  const Reply reply = run.follow({.on_step = on_step, .keep_alive = keep_alive}).front();
  close_block();
  call.send_typed_event("message_delta",
                        {{"delta", stop_members(reply)}, {"usage", usage(reply.finish.timings)}});
  call.send_typed_event("message_stop", {});
}

}  // namespace

void create_message(Call& call) {
  Job job = read_job(call, call.body, {"max_tokens"});
  read_stop_strings(call, call.body["stop_sequences"], job);
  prepare_chat(call, read_conversation(call), job);
  const bool streams = call.body["stream"].boolean_or(false);
  Run run(call, job);
  if (streams) return stream_message(call, job, run);

  const Reply reply = run.follow().front();
  List content;
  for (const Part& part : reply.parts) content.add(content_block(part, part.text));
  call.reply(message_with(call, content, stop_members(reply), reply.finish.timings));
}

void count_tokens(Call& call) {
  const size_t count = encode_prompt(call, render_prompt(call, read_conversation(call))).size();
  call.reply(Object{{"input_tokens", count}});
}

}  // namespace myna::server::anthropic
