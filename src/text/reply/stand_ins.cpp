#include "text/reply/stand_ins.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "text/jinja/json_values.h"
#include "text/jinja/printing.h"

namespace myna::reply {
namespace {

using jinja::TextBuilder;

std::string text_member(const Json& object, std::string_view key) {
  const Json* text = member_of(object, key);
  return text && text->is_string() ? text->get<std::string>() : "";
}

/// With spaces, as templates write it and models have seen it.
std::string spaced_json(const Json& value) {
  jinja::Budget budget({});
  TextBuilder out(budget);
  jinja::print_json(out, jinja::from_json(value, false));
  return std::string(out.finish().bytes());
}

struct Filling {
  std::string name, key;
  size_t number = 0;
  Types type = types::string;
};

void write_pattern(TextBuilder& out, const Pattern& pattern, const Filling& filling = {}) {
  for (const Piece& piece : pattern) {
    switch (piece.kind) {
      case Piece::Kind::Name: out.append(filling.name, true); break;
      case Piece::Kind::Key: out.append(filling.key, true); break;
      case Piece::Kind::Id: out.append(fmt::format("call{:05}", filling.number)); break;
      case Piece::Kind::Number: out.append(std::to_string(filling.number)); break;
      case Piece::Kind::Type: out.append(type_name(filling.type)); break;
      default: out.append(piece.text); break;
    }
  }
}

void write_arguments(TextBuilder& out, const CallSyntax& syntax, const Json& arguments) {
  if (syntax.arguments.empty()) return out.append(spaced_json(arguments), true);
  for (auto item = arguments.begin(); item != arguments.end(); ++item) {
    const auto suits = [&](const ArgumentForm& form) {
      return item->is_string() || form.slot != Piece::Kind::String;
    };
    const ArgumentForm& form =
        *std::find_if(syntax.arguments.begin(), syntax.arguments.end(), suits);
    const Filling filling{.key = item.key(), .type = type_of(*item)};
    const bool is_bare = item->is_string() && form.slot != Piece::Kind::Value;
    if (item != arguments.begin()) write_pattern(out, syntax.argument_separator);
    write_pattern(out, form.head, filling);
    out.append(form.before);
    out.append(is_bare ? item->get<std::string>() : spaced_json(*item), true);
    out.append(form.after);
    write_pattern(out, form.tail, filling);
  }
}

/// Arguments that a limit cut short count as none.
Json arguments_of(const Json& call) {
  const Json* given = member_of(details_of(call), "arguments");
  try {
    Json arguments = !given               ? Json()
                     : given->is_string() ? parse_json(given->get<std::string>(), "arguments")
                                          : *given;
    return arguments.is_object() ? arguments : Json::object();
  } catch (const Error&) {
    return Json::object();
  }
}

std::string content_text(const Json& message) {
  const Json* content = member_of(message, "content");
  if (!content || !content->is_array()) return text_member(message, "content");
  std::string text;
  for (const Json& part : *content) text += (text.empty() ? "" : "\n") + text_member(part, "text");
  return text;
}

void append_content(Json& message, std::string_view separator, std::string_view more) {
  const std::string text = content_text(message);
  message["content"] = fmt::format("{}{}{}", text, text.empty() ? "" : separator, more);
}

/// A message's text is a user's, where markers would lose their special tokens. So the template is
/// given placeholders, and the calls take their places afterwards.
class Placeholders {
 public:
  explicit Placeholders(std::string_view users_text) {
    for (size_t serial = 0; stem_.empty() || users_text.find(stem_) != std::string::npos;) {
      stem_ = fmt::format("CALLS{}_", std::hash<std::string_view>()(users_text) + serial++);
    }
  }

  std::string add(MarkedText text) {
    texts_.push_back(std::move(text));
    return fmt::format("{}{}_", stem_, texts_.size() - 1);
  }

  MarkedText fill(const MarkedText& prompt) const {
    jinja::Budget budget({});
    TextBuilder out(budget);
    size_t done = 0;
    for (size_t i = 0; i < texts_.size(); ++i) {
      const std::string placeholder = fmt::format("{}{}_", stem_, i);
      const size_t start = prompt.text.find(placeholder, done);
      if (start == std::string::npos) continue;
      out.copy(prompt, done, start);
      out.copy(texts_[i]);
      done = start + placeholder.size();
    }
    out.copy(prompt, done);
    return out.finish().text();
  }

 private:
  std::string stem_;
  std::vector<MarkedText> texts_;
};

void explain_tools(Json& messages, const Json& tools, const Recognition& known,
                   Placeholders& placeholders) {
  std::string text = "You can call these tools:\n";
  for (const Json& tool : tools) text += spaced_json(details_of(tool)) + "\n";
  const Json example =
      parse_json(R"([{"name": "TOOL_NAME", "arguments": {"PARAMETER": "VALUE"}}])", "the example");
  text += "\nTo call one, write this and wait for its result:\n" +
          placeholders.add(write_calls(known.format.calls[0], example));

  const std::string role = messages.empty() ? "" : text_member(messages[0], "role");
  if (role == "system" || role == "developer") {
    append_content(messages[0], "\n\n", text);
  } else if (role == "user" && !known.shows_system) {
    messages[0]["content"] = text + "\n\n" + content_text(messages[0]);
  } else {
    Json message;
    message["role"] = known.shows_system ? "system" : "user";
    message["content"] = text;
    messages.insert(messages.begin(), std::move(message));
  }
}

Json spell_out_history(const Json& given, const Recognition& known, Placeholders& placeholders) {
  Json messages = Json::array();
  bool follows_result = false;
  for (Json message : given) {
    const Json* calls = member_of(message, "tool_calls");
    if (calls && !known.shows_calls) {
      if (calls->is_array() && !calls->empty()) {
        const std::string text = placeholders.add(write_calls(known.format.calls[0], *calls));
        append_content(message, "\n", text);
      }
      message.erase("tool_calls");
    }
    const bool is_result = text_member(message, "role") == "tool" && !known.shows_results;
    if (is_result) {
      message["content"] = "<tool_response>\n" + content_text(message) + "\n</tool_response>";
      message["role"] = "user";
    }
    // Many templates demand that roles alternate.
    if (follows_result && text_member(message, "role") == "user") {
      append_content(messages.back(), "\n", content_text(message));
    } else {
      follows_result = is_result;
      messages.push_back(std::move(message));
    }
  }
  return messages;
}

}  // namespace

MarkedText write_calls(const CallSyntax& syntax, const Json& calls) {
  jinja::Budget budget({});
  TextBuilder out(budget);
  write_pattern(out, syntax.open);
  for (size_t i = 0; i < calls.size(); ++i) {
    const Filling filling{.name = text_member(details_of(calls[i]), "name"), .number = i};
    if (i > 0) write_pattern(out, syntax.separator);
    write_pattern(out, syntax.forms[0].head, filling);
    write_arguments(out, syntax, arguments_of(calls[i]));
    write_pattern(out, syntax.forms[0].tail, filling);
  }
  write_pattern(out, syntax.close);
  return out.finish().text();
}

MarkedText render_with_stand_ins(const Dialect& dialect, const Json& messages,
                                 ChatOptions options) {
  const Recognition& known = dialect.recognition();
  const bool shows_all = known.shows_tools && known.shows_calls && known.shows_results;
  const bool has_tools = options.tools && options.tools->is_array() && !options.tools->empty();
  const auto is_about_tools = [](const Json& message) {
    return member_of(message, "tool_calls") || text_member(message, "role") == "tool";
  };
  if (shows_all || !messages.is_array() ||
      (!has_tools && std::none_of(messages.begin(), messages.end(), is_about_tools))) {
    return dialect.chat_template().render(messages, options);
  }

  Placeholders placeholders(dump_json(messages) + (has_tools ? dump_json(*options.tools) : ""));
  Json explained = messages;
  if (has_tools && !known.shows_tools) {
    explain_tools(explained, *options.tools, known, placeholders);
    options.tools = nullptr;
  }
  const Json shaped = spell_out_history(explained, known, placeholders);
  return placeholders.fill(dialect.chat_template().render(shaped, options));
}

}  // namespace myna::reply
