#include "text/chat/conversation.h"

#include <algorithm>
#include <array>

#include "text/jinja/json_values.h"
#include "text/jinja/printing.h"

namespace myna::chat {
namespace {

using jinja::Container;
using jinja::Kind;
using jinja::make_input;
using jinja::Value;

/// Undefined unless `object` is a dict with that key.
Value field(const Value& object, std::string_view key) {
  const Value* found = object.is(Kind::Dict) ? object.dict().find(key) : nullptr;
  return found != nullptr ? *found : Value();
}

std::string_view text_field(const Value& object, std::string_view key) {
  const Value value = field(object, key);
  return value.is(Kind::String) ? value.bytes() : std::string_view();
}

std::vector<Value> list_field(const Value& object, std::string_view key) {
  const Value value = field(object, key);
  return value.is_list() ? value.list() : std::vector<Value>();
}

void set_field(const Value& object, std::string_view key, Value value) {
  object.as<Container>().set(Value::of_text(key), std::move(value));
}

void fill_field(const Value& object, std::string_view key, const Value& value) {
  if (!field(object, key).is_given()) set_field(object, key, value);
}

/// Calls and tools keep their details under "function", or sometimes at their top level.
Value function_of(const Value& object) {
  const Value function = field(object, "function");
  return function.is(Kind::Dict) ? function : object;
}

/// Copies the fields that are not null, with the reasoning under the names that templates read.
Value normalize_message(const Value& given) {
  require(given.is(Kind::Dict), "a message must be an object, not {}", given.type_name());
  Value reasoning;
  for (const char* name : {"reasoning_content", "thinking", "reasoning"}) {
    if (!reasoning.is_given()) reasoning = field(given, name);
  }
  Value message = make_input(Kind::Dict);
  if (reasoning.is_given()) set_field(message, "thinking", reasoning);
  const Container& fields = given.dict();
  for (size_t i = 0; i < fields.keys.size(); ++i) {
    if (fields.items[i].is_given()) message.as<Container>().set(fields.keys[i], fields.items[i]);
  }
  if (reasoning.is_given()) set_field(message, "reasoning_content", reasoning);
  return message;
}

Value join_text_parts(const std::vector<Value>& parts) {
  std::string text;
  for (const Value& part : parts) {
    const Value part_text = part.is(Kind::String) ? part : field(part, "text");
    require(part_text.is(Kind::String), "this chat template cannot show content of type '{:.40}'",
            text_field(part, "type"));
    if (&part != parts.data()) text += '\n';
    text += part_text.bytes();
  }
  return Value::of_text(text, true);
}

void shape_content(const Value& message, Habits::Content form) {
  const Value content = field(message, "content");
  if (content.is(Kind::String) && form == Habits::Content::Parts) {
    const Value parts = jinja::from_json_text(R"([{"type": "text"}])", false);
    set_field(parts.list()[0], "text", content);
    set_field(message, "content", parts);
  }
  const std::vector<Value> parts = list_field(message, "content");
  const auto is_typed = [](const Value& part) { return field(part, "type").is_given(); };
  // A list of other things is a tool's structured result, which templates print as JSON.
  if (!content.is_list() || !std::all_of(parts.begin(), parts.end(), is_typed)) return;
  if (form == Habits::Content::Text) return set_field(message, "content", join_text_parts(parts));
  for (const Value& part : parts) set_field(part, "type", trust_known_word(field(part, "type")));
}

/// Text that is not a JSON object stays as it is.
Value arguments_as_object(const Value& text) {
  if (jinja::skip_spaces(text.bytes(), 0) == text.bytes().size()) return make_input(Kind::Dict);
  try {
    const Value parsed = jinja::from_json_text(text.bytes(), true);
    return parsed.is(Kind::Dict) ? parsed : text;
  } catch (const Error&) {
    return text;
  }
}

Value arguments_as_text(const Value& object) {
  jinja::Budget budget({});
  jinja::TextBuilder out(budget);
  print_json(out, object);
  return Value::of_text(out.finish().bytes(), true);
}

void shape_arguments(const Value& function, Habits::Arguments form) {
  const Value arguments = field(function, "arguments");
  if (arguments.is(Kind::String) && form == Habits::Arguments::Objects) {
    set_field(function, "arguments", arguments_as_object(arguments));
  } else if (arguments.is(Kind::Dict) && form == Habits::Arguments::Text) {
    set_field(function, "arguments", arguments_as_text(arguments));
  }
}

/// The same id always gives the same short one, so calls match their results and prompts repeat.
void shorten_id(const Value& object, std::string_view key) {
  constexpr size_t short_length = 9;
  constexpr std::string_view digits = "0123456789abcdefghijklmnopqrstuvwxyz";
  const std::string_view id = text_field(object, key);
  if (!object.is(Kind::Dict) || id.size() == short_length) return;
  uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const char byte : id) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
  std::string short_id;
  for (; short_id.size() < short_length; hash /= digits.size()) {
    short_id += digits[hash % digits.size()];
  }
  set_field(object, key, Value::of_text(short_id));
}

void repair_messages(const std::vector<Value>& messages, Repair repair) {
  std::map<std::string, Value, std::less<>> names_by_id;
  for (const Value& message : messages) {
    fill_field(message, "content", Value::of_text(""));
    const std::vector<Value> calls = list_field(message, "tool_calls");
    for (const Value& call : calls) {
      names_by_id[std::string(text_field(call, "id"))] = field(function_of(call), "name");
      if (repair >= Repair::ShortenCallIds) shorten_id(call, "id");
    }
    if (text_field(message, "role") == "tool") {
      const auto name = names_by_id.find(text_field(message, "tool_call_id"));
      if (name != names_by_id.end()) fill_field(message, "name", name->second);
      if (repair >= Repair::ShortenCallIds) shorten_id(message, "tool_call_id");
    }
    const bool speaks_and_calls = !calls.empty() && field(message, "content").is_true();
    if (repair >= Repair::DropSecondReasoning && speaks_and_calls) {
      message.as<Container>().erase(Value::of_text("thinking"));
    }
  }
}

}  // namespace

Value shape_messages(const Value& messages, const Habits& habits, Repair repair) {
  require(messages.is_list(), "messages must be an array, not {}", messages.type_name());
  Value result = make_input(Kind::List);
  std::vector<Value>& shaped = result.as<Container>().items;
  for (const Value& given : messages.list()) shaped.push_back(normalize_message(given));
  if (repair != Repair::None) repair_messages(shaped, repair);
  for (const Value& message : shaped) {
    require(field(message, "role").is(Kind::String), "a message must have a role");
    const bool becomes_system =
        text_field(message, "role") == "developer" && !habits.knows_developer_role;
    set_field(message, "role",
              becomes_system ? Value::of_text("system") : trust_known_word(field(message, "role")));
    const auto form = habits.content.find(text_field(message, "role"));
    shape_content(message, form != habits.content.end() ? form->second : Habits::Content::Either);
    for (const Value& call : list_field(message, "tool_calls")) {
      shape_arguments(function_of(call), habits.arguments);
    }
  }
  return result;
}

Value shape_tools(const Value& tools, Repair repair) {
  if (!tools.is_true()) return repair == Repair::None ? Value::none() : make_input(Kind::List);
  require(tools.is_list(), "tools must be an array, not {}", tools.type_name());
  for (const Value& tool : tools.list()) {
    require(tool.is(Kind::Dict), "a tool must be an object, not {}", tool.type_name());
    if (repair == Repair::None) continue;
    const Value function = function_of(tool);
    fill_field(function, "description", Value::of_text(""));
    fill_field(function, "parameters", jinja::from_json_text(R"({"type": "object"})", false));
    const Value parameters = field(function, "parameters");
    if (parameters.is(Kind::Dict)) fill_field(parameters, "properties", make_input(Kind::Dict));
    const Value properties = field(parameters, "properties");
    if (!properties.is(Kind::Dict)) continue;
    for (const Value& property : properties.dict().items) {
      if (property.is(Kind::Dict)) fill_field(property, "description", Value::of_text(""));
      if (text_field(property, "type") != "object") continue;
      fill_field(property, "additionalProperties", Value::of_bool(true));
    }
  }
  return tools;
}

Value trust_known_word(const Value& value) {
  static constexpr auto words = std::to_array<std::string_view>(
      {"system",  "developer",   "user",        "assistant", "tool",   "function", "model",
       "ipython", "observation", "environment", "human",     "bot",    "chatbot",  "text",
       "image",   "audio",       "video",       "low",       "medium", "high"});
  const bool is_known =
      value.is(Kind::String) && std::find(words.begin(), words.end(), value.bytes()) != words.end();
  return is_known ? Value::of_text(value.bytes()) : value;
}

void append_to_final_message(const Value& messages, std::string_view text) {
  require(messages.is_true(), "there is no final message to continue");
  Value holder = messages.list().back();
  std::string_view key = "content";
  for (const Value& part : list_field(holder, "content")) {
    if (!field(part, "text").is_given()) continue;
    holder = part;
    key = "text";
  }
  require(field(holder, key).is(Kind::String), "the final message has no text to continue");
  set_field(holder, key, Value::of_text(std::string(text_field(holder, key)).append(text), true));
}

}  // namespace myna::chat
