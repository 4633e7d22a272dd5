// Finds a template's format by having it write a call, and seeing which format reads that back.
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "text/reply/dialect.h"
#include "text/reply/reader.h"

namespace myna::reply {
namespace {

constexpr std::string_view sample_tools = R"([{"type": "function", "function": {
  "name": "tide", "description": "LISTED", "parameters": {"type": "object", "required": ["port"],
  "properties": {"days": {"type": "integer", "description": "Days"},
                 "port": {"type": "string", "description": "Port"}}}}}])";
constexpr std::string_view sample_arguments = R"({"days":2,"port":"Oban"})";
constexpr std::string_view sample_question = R"({"role": "user", "content": "High water?"})";

bool occurs(std::string_view part, std::string_view text) {
  return !part.empty() && text.find(part) != std::string_view::npos;
}

/// What a template makes of some small conversations; nothing, of those that it refuses.
class Samples {
 public:
  explicit Samples(const ChatTemplate& chat_template)
      : chat_template_(chat_template), tools_(parse_json(sample_tools, "the sample tools")) {
    prompt = render(sample_question);
    exchange = render(fmt::format(
        R"({}, {{"role": "assistant", "content": "", "tool_calls": [{{"id": "a1b2c3d4e",
                 "type": "function", "function": {{"name": "tide", "arguments": {}}}}}]}},
               {{"role": "tool", "tool_call_id": "a1b2c3d4e", "name": "tide", "content": "RESULT"}})",
        sample_question, sample_arguments));
    with_system =
        render(fmt::format(R"({{"role": "system", "content": "RULES"}}, {})", sample_question));
    all_text_ = chat_template.source(true) + chat_template.source(false) + prompt + exchange;
  }

  bool mention(std::string_view text) const { return occurs(text, all_text_); }

  bool are_read_by(const Format& format) {
    const auto divergence =
        std::mismatch(prompt.begin(), prompt.end(), exchange.begin(), exchange.end());
    // Where the prompt goes on differently, its end may share a few bytes with the call's marker.
    const std::string_view reply = divergence.first == prompt.end()
                                       ? std::string_view(exchange).substr(prompt.size())
                                       : after_question(exchange);
    const ReadingRules rules{
        .format = &format, .tools = read_tools(tools_), .reads_reasoning = false};
    Reader reader(rules);
    reader.push(reply, true);
    for (ReplyDelta& delta : reader.take_deltas()) {
      std::erase_if(delta.text, is_space);
      if (delta.kind == ReplyDelta::Kind::Call && delta.text == sample_arguments) return true;
    }
    return false;
  }

  std::string prompt, exchange, with_system;

 private:
  static std::string_view after_question(std::string_view text) {
    return text.substr(std::min(text.rfind("High water?"), text.size()));
  }

  std::string render(std::string_view messages) const {
    try {
      return chat_template_
          .render(parse_json(fmt::format("[{}]", messages), "the sample messages"),
                  {.tools = &tools_, .variables = &thinking_switch(true), .now = 0})
          .text;
    } catch (const Error&) {
      return "";
    }
  }

  const ChatTemplate& chat_template_;
  Json tools_;
  std::string all_text_;
};

bool is_named_by(const Format& format, const Samples& samples) {
  const auto is_mentioned = [&](const std::string& text) { return samples.mention(text); };
  return !format.template_has.empty() &&
         std::all_of(format.template_has.begin(), format.template_has.end(), is_mentioned);
}

std::optional<Recognition> choose(const std::vector<Format>& formats, Samples& samples) {
  for (const Format& format : formats) {
    if (samples.are_read_by(format)) return Recognition{.format = format, .shows_calls = true};
  }
  for (const Format& format : formats) {
    if (is_named_by(format, samples)) return Recognition{.format = format};
  }
  return {};
}

}  // namespace

const Json& thinking_switch(bool on) {
  static const Json settings = parse_json(R"([{"enable_thinking": false, "thinking": false},
                                              {"enable_thinking": true, "thinking": true}])",
                                          "the thinking switch");
  return settings[on ? 1 : 0];
}

Recognition recognise(const ChatTemplate& chat_template,
                      const std::vector<std::filesystem::path>& architecture_folders) {
  Samples samples(chat_template);
  std::optional<Recognition> chosen;
  for (const std::filesystem::path& folder : architecture_folders) {
    const std::vector<Format> formats = read_formats(folder / "replies");
    if (!chosen) chosen = choose(formats, samples);
  }
  if (!chosen) chosen = choose(built_in_formats(), samples);

  Recognition found = chosen.value_or(Recognition{.format = fallback_format()});
  found.has_own_calls = chosen && !found.format.calls.empty();
  if (found.format.calls.empty()) found.format.calls = fallback_format().calls;
  found.has_reasoning = samples.mention(first_literal(found.format.reasoning_open)) ||
                        samples.mention(first_literal(found.format.reasoning_close));
  found.shows_tools = found.has_own_calls && occurs("LISTED", samples.prompt);
  found.shows_results = found.has_own_calls && occurs("RESULT", samples.exchange);
  found.shows_system = occurs("RULES", samples.with_system);
  return found;
}

}  // namespace myna::reply
