#include "server/routes/responses_input.h"

#include "base/log.h"
#include "server/routes/openai_shapes.h"
#include "server/routes/routes.h"
#include "server/text_store.h"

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

/// A response is stored with the input that it answered, and each item of its output on its own.
Field stored(Call& call, const std::string& id, std::string_view member) {
  const std::optional<std::string> text = call.store.get(id);
  return text ? Field::parse(*text, "a stored response")[member] : Field();
}

Field stored(Call& call, const Field& id, std::string_view member) {
  Field found = stored(call, id.text(), member);
  if (!found) id.reject("names nothing that is stored; send the whole history as input");
  return found;
}

void read_input(Call& call, ResponseRequest& request) {
  const auto add = [&](const Field& item) {
    read_item(item, request.conversation.messages);
    request.items.add(item);
  };
  const Field previous = call.body["previous_response_id"];
  if (previous) {
    for (const Field& item : stored(call, previous, "input")) add(item);
    for (const Field& item : stored(call, previous, "response")["output"]) add(item);
  }
  const Field input = call.body["input"];
  if (input.is_list()) {
    for (const Field& item : input) {
      const bool is_reference = item["type"].text_or("") == "item_reference";
      add(is_reference ? stored(call, item["id"], "item") : item);
    }
  } else if (input || !previous) {
    add(Field::parse(Object{{"role", "user"}, {"content", input.text()}}.text(), "input"));
  }
}

Field response_in_path(Call& call) {
  const std::string id = call.path_after("/v1/responses/");
  Field response = stored(call, id, "response");
  if (!response) fail(ErrorKind::NotFound, "the response {:.80} is not stored", id);
  return response;
}

}  // namespace

ResponseRequest read_response_request(Call& call) {
  const Field& body = call.body;
  body["conversation"].refuse_if_set("use previous_response_id");
  body["prompt"].refuse_if_set("use instructions");
  body["background"].refuse_if_set();
  body["top_logprobs"].refuse_if_set("use /v1/chat/completions");
  for (const Field& extra : body["include"]) {
    if (extra.text().ends_with(".logprobs")) extra.refuse_if_set("use /v1/chat/completions");
  }

  ResponseRequest request{Conversation(call)};
  Conversation& conversation = request.conversation;
  if (std::string instructions = body["instructions"].text_or(""); !instructions.empty()) {
    conversation.messages.push_back({"system", std::move(instructions)});
  }
  read_input(call, request);
  read_response_tools(call, body["tools"], "", request);
  conversation.tool_choice = read_tool_choice(body);
  conversation.format = read_typed_format(body["text"]["format"]);
  conversation.set_effort(body["reasoning"]["effort"]);
  return request;
}

void store_response(Call& call, const ResponseRequest& request, const Object& response) {
  const Field fields = Field::parse(response.text(), "a response");
  for (const Field& item : fields["output"]) {
    call.store.put(item["id"].text(), Object{{"item", item}}.text());
  }
  call.store.put(fields["id"].text(),
                 Object{{"input", request.items}, {"response", response}}.text());
}

void show_response(Call& call) { call.reply(response_in_path(call)); }

void delete_response(Call& call) {
  const Field response = response_in_path(call);
  for (const Field& item : response["output"]) call.store.erase(item["id"].text());
  call.store.erase(response["id"].text());
  call.reply(Object{{"id", response["id"]}, {"object", "response"}, {"deleted", true}});
}

}  // namespace myna::server::openai
