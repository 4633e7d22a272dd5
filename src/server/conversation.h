// A chat in the terms that the APIs share, and the prompt that it makes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/call.h"
#include "server/job.h"
#include "server/output_format.h"
#include "text/marked_text.h"

namespace myna::server {

struct Message {
  std::string role;
  std::string content;
  std::string reasoning;
  bool lacks_content = false;  ///< Some templates tell that from an empty one.
  List calls;
  Object extras;  ///< More members for the template, such as tool_call_id and name.

  /// `arguments` is an object, or a string that holds one.
  void add_call(const std::string& id, const std::string& name, const Value& arguments);
};

struct Tool {
  std::string name;
  std::string description;
  Field parameters;  ///< A JSON Schema; absent for a tool that takes none.
  bool is_strict = false;
  Field as_given;  ///< If it came in the shape that templates read.
};

struct ToolChoice {
  enum class Kind { Auto, None, Required };

  Kind kind = Kind::Auto;
  std::string name;  ///< With `Required`, the only tool that may be called.
  bool parallel = true;
};

struct Conversation {
  enum class Ending { NewTurn, SameTurn, Closed };

  /// Starts from the server's defaults, and reads the fields that llama-server takes on every API:
  /// chat_template_kwargs, reasoning_format and reasoning_budget_tokens.
  explicit Conversation(Call& call);

  /// "none" turns reasoning off, and any other level turns it on.
  void set_effort(const Field& level);

  std::vector<Message> messages;
  std::vector<Tool> tools;
  ToolChoice tool_choice;
  ReasoningOptions reasoning;
  OutputFormat format;
  Field variables;
  /// Absent: a last message of the assistant's is continued, and any other is answered.
  std::optional<Ending> ending;
};

/// A string, or text parts joined by line breaks. Parts of other types are refused.
std::string read_content(const Field& content);

/// An object with name, description, and a schema under `schema_name`.
Tool read_tool(Call& call, const Field& field, std::string_view schema_name = "parameters");

/// The tools in OpenAI's shape, which is what templates read.
Field tool_definitions(const std::vector<Tool>& tools);

/// Where the template has no place for tools, they are explained to the model in the messages.
MarkedText render_prompt(Call& call, const Conversation& conversation);
/// What the template alone writes.
MarkedText render_template(Call& call, const Conversation& conversation);
std::vector<Token> encode_prompt(Call& call, const MarkedText& prompt);

}  // namespace myna::server
