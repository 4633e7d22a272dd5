#include "server/conversation.h"

#include <algorithm>
#include <map>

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
    Object object{{"role", message.role}, {"content", message.content}};
    if (!message.reasoning.empty()) object.add("reasoning_content", message.reasoning);
    if (!message.calls.empty()) object.add("tool_calls", message.calls);
    list.add(object.add_all(message.extras));
  }
  return Field::parse(list.text(), "messages");
}

Field template_variables(const Settings& settings, const Conversation& conversation) {
  std::map<std::string, Value> variables;
  for (const auto& [name, value] : settings.template_variables.members()) variables[name] = value;
  const ReasoningOptions& reasoning = conversation.reasoning;
  if (reasoning.enabled) variables["enable_thinking"] = variables["thinking"] = *reasoning.enabled;
  if (!reasoning.effort.empty()) variables["reasoning_effort"] = reasoning.effort;
  for (const auto& [name, value] : conversation.variables.members()) variables[name] = value;
  Object object;
  for (const auto& [name, value] : variables) object.add(name, value);
  return Field::parse(object.text(), "chat_template_kwargs");
}

ChatOptions::Ending usual_ending(const Message& last) {
  const bool is_begun = last.role == "assistant" && last.calls.empty() && !last.content.empty();
  return is_begun ? ChatOptions::Ending::ContinueFinalMessage
                  : ChatOptions::Ending::GenerationPrompt;
}

}  // namespace

void Message::add_call(const std::string& id, const std::string& name, const Value& arguments) {
  const Object function{{"name", name}, {"arguments", arguments}};
  calls.add(Object{{"type", "function"}, {"id", id}, {"function", function}});
}

Conversation::Conversation(Call& call)
    : reasoning(call.settings.reasoning), variables(call.body["chat_template_kwargs"]) {
  if (const Field place = call.body["reasoning_format"]) {
    reasoning.in_content = place.choice({"auto", "deepseek", "none"}) == "none";
  }
  call.body.any_of({"reasoning_budget_tokens", "thinking_budget_tokens"}).read(reasoning.budget);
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
    const Object function{
        {"name", tool.name},
        {"description", tool.description},
        {"parameters", tool.parameters ? Value(tool.parameters) : Value(nothing)}};
    list.add(Object{{"type", "function"}, {"function", function}});
  }
  return Field::parse(list.text(), "tools");
}

MarkedText render_prompt(Call& call, const Conversation& conversation) {
  const RequestLimits& limits = call.settings.limits;
  const Field listed = call.body.any_of({"messages", "input"});
  if (conversation.messages.empty()) listed.reject("must hold at least one message");
  listed.check_limit(conversation.messages.size(), limits.messages, "messages", "--max-messages");
  call.body["tools"].check_limit(conversation.tools.size(), limits.tools, "tools", "--max-tools");

  const ServedModel& model = call.model();
  const Field messages = template_messages(place_system_messages(conversation.messages, model));
  const Field tools = tool_definitions(conversation.tools);
  const Field variables = template_variables(call.settings, conversation);
  return model.chat_template().render(
      messages.json(),
      {.ending = conversation.ending.value_or(usual_ending(conversation.messages.back())),
       .tools = conversation.tools.empty() ? nullptr : &tools.json(),
       .variables = &variables.json()});
}

std::vector<Token> encode_prompt(Call& call, const MarkedText& prompt) {
  return call.model().tokenizer().encode(prompt, {.add_special = false});
}

}  // namespace myna::server
