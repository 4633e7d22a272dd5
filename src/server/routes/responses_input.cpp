#include "server/routes/responses_input.h"

#include "base/log.h"
#include "server/routes/openai_shapes.h"

namespace myna::server::openai {
namespace {

std::string qualified_name(const std::string& space, const std::string& name) {
  return space.empty() || space.ends_with("__") ? space + name : space + "__" + name;
}

Field custom_tool_schema(const Field& format) {
  Object input{{"type", "string"}};
  if (const Field grammar = format["definition"]) {
    input.add("description", fmt::format("Text in this {} grammar:\n{}",
                                         format["syntax"].text_or("lark"), grammar.text()));
  }
  const Object schema{{"type", "object"},
                      {"properties", Object{{"input", input}}},
                      {"required", List::of("input")},
                      {"additionalProperties", false}};
  return Field::parse(schema.text(), "a custom tool");
}

void read_response_tools(Call& call, const Field& list, const std::string& space,
                         ResponseRequest& request) {
  for (const Field& field : list) {
    const std::string type = field["type"].text_or("function");
    if (type == "namespace") {
      read_response_tools(call, field["tools"], field["name"].text(), request);
    } else if (type == "function" || type == "custom") {
      Tool tool = read_tool(call, field);
      const ToolOrigin origin{tool.name, space, type == "custom"};
      tool.name = qualified_name(space, tool.name);
      if (origin.is_custom) tool.parameters = custom_tool_schema(field["format"]);
      request.origins[tool.name] = origin;
      request.conversation.tools.push_back(std::move(tool));
    } else {
      // Codex always offers web_search, and would not work if that were refused.
      log(LogLevel::Debug, "a hosted tool of type {:.80} is not offered to the model", type);
    }
  }
}

/// Reasoning, text and calls are separate items here, but one turn to a template.
Message& assistant_turn(std::vector<Message>& messages, bool starts_anew) {
  if (messages.empty() || messages.back().role != "assistant" || starts_anew) {
    messages.push_back({.role = "assistant"});
  }
  return messages.back();
}

std::string reasoning_text(const Field& item) {
  std::string text;
  for (const Field& part : item["content"].size() > 0 ? item["content"] : item["summary"]) {
    text += part["text"].text();
  }
  return text;
}

void read_item(const Field& item, std::vector<Message>& messages) {
  const std::string type =
      item["type"].choice({"message", "reasoning", "function_call", "function_call_output",
                           "custom_tool_call", "custom_tool_call_output"});
  const bool has_answered = !messages.empty() && !messages.back().content.empty();
  if (type.ends_with("_output")) {
    messages.push_back({.role = "tool",
                        .content = read_content(item["output"]),
                        .extras = {{"tool_call_id", item["call_id"].text()}}});
  } else if (type.ends_with("_call")) {
    const Value arguments = type == "function_call"
                                ? Value(item["arguments"])
                                : Value(Object{{"input", item["input"].text()}});
    const std::string name = qualified_name(item["namespace"].text_or(""), item["name"].text());
    assistant_turn(messages, false).add_call(item["call_id"].text(), name, arguments);
  } else if (type == "reasoning") {
    assistant_turn(messages, has_answered).reasoning += reasoning_text(item);
  } else if (item["role"].text() == "assistant") {
    assistant_turn(messages, has_answered).content = read_content(item["content"]);
  } else {
    messages.push_back({item["role"].text(), read_content(item["content"].required())});
  }
}

}  // namespace

ResponseRequest read_response_request(Call& call) {
  const Field& body = call.body;
  for (const char* name : {"previous_response_id", "conversation", "prompt"}) {
    body[name].refuse_if_set("nothing is stored here, so send the whole history as input");
  }
  body["background"].refuse_if_set();
  body["top_logprobs"].refuse_if_set("use /v1/chat/completions");

  ResponseRequest request{Conversation(call)};
  Conversation& conversation = request.conversation;
  if (std::string instructions = body["instructions"].text_or(""); !instructions.empty()) {
    conversation.messages.push_back({"system", std::move(instructions)});
  }
  if (const Field input = body["input"]; input.is_list()) {
    for (const Field& item : input) read_item(item, conversation.messages);
  } else {
    conversation.messages.push_back({"user", input.text()});
  }
  read_response_tools(call, body["tools"], "", request);
  conversation.tool_choice = read_tool_choice(body);
  conversation.format = read_typed_format(body["text"]["format"]);
  conversation.set_effort(body["reasoning"]["effort"]);
  return request;
}

}  // namespace myna::server::openai
