#include "server/conversation.h"

#include <algorithm>
#include <map>

#include "text/reply_format.h"

namespace myna::server {
namespace {

void append_paragraph(std::string& text, const std::string& more) {
  text += (text.empty() || more.empty() ? "" : "\n\n") + more;
}

/// A system message that the template cannot show in its place becomes a user's text there. Moving
/// it to the top would change the whole prompt, and so void the prefix cache.
std::vector<Message> place_system_messages(const std::vector<Message>& given,
                                           const ServedModel& model) {
  const SystemMessages places = model.system_messages();
  const bool knows_developer =
      model.chat_template().source().find("developer") != std::string::npos;
  std::vector<Message> placed;
  bool follows_stand_in = false;
  for (Message message : given) {
    const bool is_system = message.role == "system" || message.role == "developer";
    const bool is_leading = placed.empty() || (placed.size() == 1 && placed[0].role == "system");
    const bool fits =
        places == SystemMessages::Anywhere || (places == SystemMessages::FirstOnly && is_leading);
    if (is_system && !(places == SystemMessages::Anywhere && knows_developer)) {
      message.role = fits ? "system" : "user";
    }
    // Such templates also demand that roles alternate.
    const bool may_join = is_system ? places != SystemMessages::Anywhere : follows_stand_in;
    follows_stand_in = is_system && !fits;
    if (may_join && !placed.empty() && placed.back().role == message.role) {
      append_paragraph(placed.back().content, message.content);
    } else {
      placed.push_back(std::move(message));
    }
  }
  return placed;
}

Field template_messages(const std::vector<Message>& messages) {
  List list;
  for (const Message& message : messages) {
    Object object{{"role", message.role}};
    if (!message.lacks_content) object.add("content", message.content);
    if (!message.reasoning.empty()) object.add("reasoning_content", message.reasoning);
    if (!message.calls.empty()) object.add("tool_calls", message.calls);
    list.add(object.add_all(message.extras));
  }
  return Field::parse(list.text(), "messages");
}

Field template_variables(Call& call, const Conversation& conversation) {
  std::map<std::string, Value> variables;
  const Field& defaults = call.model().defaults().template_variables;
  for (const auto& [name, value] : defaults.members()) variables[name] = value;
  if (const Field documents = call.body["documents"]) variables["documents"] = documents;
  const ReasoningOptions& reasoning = conversation.reasoning;
  if (reasoning.enabled) variables["enable_thinking"] = variables["thinking"] = *reasoning.enabled;
  if (!reasoning.effort.empty()) variables["reasoning_effort"] = reasoning.effort;
  for (const auto& [name, value] : conversation.variables.members()) variables[name] = value;
  Object object;
  for (const auto& [name, value] : variables) object.add(name, value);
  return Field::parse(object.text(), "chat_template_kwargs");
}

ChatOptions::Ending template_ending(Call& call, const Conversation& conversation) {
  const Message& last = conversation.messages.back();
  const bool is_begun = last.role == "assistant" && last.calls.empty() && !last.content.empty() &&
                        call.model().defaults().continues_assistant;
  using enum Conversation::Ending;
  switch (conversation.ending.value_or(is_begun ? SameTurn : NewTurn)) {
    case NewTurn: return ChatOptions::Ending::GenerationPrompt;
    case SameTurn: return ChatOptions::Ending::ContinueFinalMessage;
    case Closed: break;
  }
  return ChatOptions::Ending::Closed;
}

void check_counts(Call& call, size_t messages, size_t tools) {
  const RequestLimits& limits = call.settings.limits;
  call.body.any_of({"messages", "input"})
      .check_limit(messages, limits.messages, "messages", "--max-messages");
  call.body["tools"].check_limit(tools, limits.tools, "tools", "--max-tools");
}

template <class Renderer>
MarkedText render_with(const Renderer& renderer, Call& call, const Conversation& conversation) {
  if (conversation.messages.empty()) {
    call.body.any_of({"messages", "input"}).reject("must hold at least one message");
  }
  check_counts(call, conversation.messages.size(), conversation.tools.size());

  const Field messages =
      template_messages(place_system_messages(conversation.messages, call.model()));
  const Field tools = tool_definitions(conversation.tools);
  const Field variables = template_variables(call, conversation);
  return renderer.render(messages.json(),
                         {.ending = template_ending(call, conversation),
                          .tools = conversation.tools.empty() ? nullptr : &tools.json(),
                          .variables = &variables.json()});
}

}  // namespace

void Message::add_call(const std::string& id, const std::string& name, const Value& arguments) {
  const Object function{{"name", name}, {"arguments", arguments}};
  Object call = id.empty() ? Object() : Object{{"id", id}};
  calls.add(call.add("type", "function").add("function", function));
}

Conversation::Conversation(Call& call)
    : reasoning(call.model().defaults().reasoning), variables(call.body["chat_template_kwargs"]) {
  // They are checked again once they are read, since one item can stand for several.
  const Field listed = call.body.any_of({"messages", "input"});
  check_counts(call, listed.is_list() ? listed.size() : 0, call.body["tools"].size());
  if (const Field place = call.body["reasoning_format"]) {
    reasoning.in_content = place.choice({"auto", "deepseek", "none"}) == "none";
  }
  call.body.any_of({"reasoning_budget_tokens", "thinking_budget_tokens"}).read(reasoning.budget);
  // It outranks the server's own switch, which would otherwise also close the reasoning at once.
  const Field thinks = variables.any_of({"enable_thinking", "thinking"});
  if (thinks.is_boolean()) reasoning.enabled = thinks.boolean();
}

void Conversation::set_effort(const Field& level) {
  if (!level) return;
  reasoning.enabled = level.text() != "none";
  reasoning.effort = *reasoning.enabled ? level.text() : "";
}

std::string read_content(const Field& content) {
  if (!content.is_list()) return content.text_or("");
  std::string text;
  for (const Field& part : content) {
    const std::string type = part["type"].choice({"text", "input_text", "output_text", "refusal"});
    text += (text.empty() ? "" : "\n") + part[type == "refusal" ? "refusal" : "text"].text();
  }
  return text;
}

Tool read_tool(Call& call, const Field& field, std::string_view schema_name) {
  Tool tool{field["name"].text(), field["description"].text_or(""), field[schema_name]};
  field["strict"].read(tool.is_strict);
  if (tool.name.empty()) field["name"].reject("must not be empty");
  field["name"].check_limit(tool.name.size(), call.settings.limits.tool_name_bytes, "bytes",
                            "--max-tool-name-bytes");
  if (tool.parameters && !tool.parameters.is_object()) tool.parameters.reject("must be an object");
  return tool;
}

Field tool_definitions(const std::vector<Tool>& tools) {
  const Object nothing{{"type", "object"}, {"properties", Object()}};
  List list;
  for (const Tool& tool : tools) {
    Object function{{"name", tool.name}};
    if (!tool.description.empty()) function.add("description", tool.description);
    function.add("parameters", tool.parameters ? Value(tool.parameters) : Value(nothing));
    list.add(tool.as_given ? Value(tool.as_given)
                           : Value(Object{{"type", "function"}, {"function", function}}));
  }
  return Field::parse(list.text(), "tools");
}

MarkedText render_prompt(Call& call, const Conversation& conversation) {
  return render_with(call.model().reply_format(), call, conversation);
}

MarkedText render_template(Call& call, const Conversation& conversation) {
  return render_with(call.model().chat_template(), call, conversation);
}

std::vector<Token> encode_prompt(Call& call, const MarkedText& prompt) {
  return call.model().tokenizer().encode(prompt, {.add_special = false});
}

}  // namespace myna::server
