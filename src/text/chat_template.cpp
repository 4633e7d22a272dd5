#include "text/chat_template.h"

#include <algorithm>
#include <exception>

#include "text/chat/habits.h"
#include "text/jinja/characters.h"
#include "text/jinja/json_values.h"
#include "text/jinja/template.h"

namespace myna::chat {
namespace {

constexpr std::string_view plain_transcript =
    "{{ bos_token }}{% for message in messages %}"
    "{{ message.role | capitalize }}: {{ message.content | trim }}{{ '\\n\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}";
constexpr std::string_view plain_next_turn = "\nUser:";

// Its space shows whether the template trims the message.
constexpr std::string_view continuation_tag = "MYNA_CONTINUES_HERE ";

void cut_at_continuation(MarkedText& prompt) {
  size_t end = prompt.text.rfind(continuation_tag.substr(0, continuation_tag.size() - 1));
  require(end != std::string::npos, "the chat template drops the message that is to be continued");
  if (prompt.text.compare(end, continuation_tag.size(), continuation_tag) != 0) {
    end = jinja::skip_spaces_back(prompt.text, end);
  }
  prompt.text.resize(end);
  std::erase_if(prompt.literal, [&](const MarkedText::Range& range) { return range.begin >= end; });
  if (!prompt.literal.empty()) prompt.literal.back().end = std::min(prompt.literal.back().end, end);
}

std::string_view usual_source(const ChatTemplateSources& sources) {
  if (sources.templates.empty()) return plain_transcript;
  const auto found = sources.templates.find("default");
  return found != sources.templates.end() ? found->second : sources.templates.begin()->second;
}

}  // namespace

/// One of a model's templates, with what is known about it.
class Variant {
 public:
  Variant(std::string_view source, const ChatTemplateSources& sources, const jinja::Limits& limits)
      : source_(source.substr(source.starts_with("\xEF\xBB\xBF") ? 3 : 0)),
        special_tokens_(sources.special_tokens),
        limits_(limits) {
    try {
      parsed_.emplace(source_, "chat template", limits);
    } catch (const Error& error) {
      fault_ = error.what();
      return;
    }
    habits_ = discover_habits(source_, [this](std::string_view messages, std::string_view tools) {
      return render_trial(messages, tools);
    });
  }

  const std::string& source() const { return source_; }

  const jinja::Template& parsed() const {
    if (!parsed_) fail("{}", fault_);
    return *parsed_;
  }

  MarkedText render(const Json& messages, const ChatOptions& options) const {
    std::exception_ptr first_refusal;
    for (const Repair repair : {Repair::None, Repair::FillAbsentFields, Repair::DropSecondReasoning,
                                Repair::ShortenCallIds}) {
      try {
        return render_with(repair, messages, options);
      } catch (const jinja::LimitError&) {
        throw;
      } catch (const Error&) {
        if (!first_refusal) first_refusal = std::current_exception();
      }
    }
    std::rethrow_exception(first_refusal);
  }

 private:
  using Value = jinja::Value;

  MarkedText render_with(Repair repair, const Json& messages, const ChatOptions& options) const {
    const Value shaped = shape_messages(jinja::from_json(messages, true), habits_, repair);
    const bool continues = options.ending == ChatOptions::Ending::ContinueFinalMessage;
    if (continues) append_to_final_message(shaped, continuation_tag);
    const Value tools = options.tools ? jinja::from_json(*options.tools, true) : Value();
    MarkedText prompt = run(shaped, shape_tools(tools, repair), options, limits_);
    if (continues) cut_at_continuation(prompt);
    return prompt;
  }

  std::string render_trial(std::string_view messages, std::string_view tools) const {
    const jinja::Limits small{.steps = 1'000'000, .output_bytes = size_t{4} << 20};
    try {
      return run(jinja::from_json_text(messages, false), jinja::from_json_text(tools, false), {},
                 small)
          .text;
    } catch (const Error&) {
      return "";
    }
  }

  MarkedText run(const Value& messages, const Value& tools, const ChatOptions& options,
                 const jinja::Limits& limits) const {
    jinja::Container variables;
    const auto define = [&](std::string_view name, const Value& value) {
      variables.set(Value::of_text(name), value);
    };
    define("documents", Value::none());
    for (const auto& [name, text] : special_tokens_) define(name, Value::of_text(text));
    const Value extra = options.variables ? jinja::from_json(*options.variables, true) : Value();
    if (extra.is_given()) {
      require(extra.is(jinja::Kind::Dict), "the variables of a chat template must be an object");
      for (size_t i = 0; i < extra.dict().keys.size(); ++i) {
        variables.set(extra.dict().keys[i], trust_known_word(extra.dict().items[i]));
      }
    }
    define("messages", messages);
    define("tools", tools);
    define("add_generation_prompt",
           Value::of_bool(options.ending == ChatOptions::Ending::GenerationPrompt));
    return parsed().render(variables, options.now.value_or(std::time(nullptr)), limits);
  }

  std::string source_;
  std::map<std::string, std::string> special_tokens_;
  jinja::Limits limits_;
  std::optional<jinja::Template> parsed_;
  std::string fault_;
  Habits habits_;
};

}  // namespace myna::chat

namespace myna {

struct ChatTemplate::Compiled {
  const chat::Variant& variant(bool with_tools) const {
    return with_tools && for_tools ? *for_tools : usual;
  }

  chat::Variant usual;
  std::optional<chat::Variant> for_tools;
  bool is_fallback = false;
};

ChatTemplate::ChatTemplate(const ChatTemplateSources& sources, const jinja::Limits& limits) {
  Compiled compiled{.usual = {chat::usual_source(sources), sources, limits},
                    .is_fallback = sources.templates.empty()};
  if (const auto found = sources.templates.find("tool_use"); found != sources.templates.end()) {
    compiled.for_tools.emplace(found->second, sources, limits);
  }
  compiled_ = std::make_shared<const Compiled>(std::move(compiled));
}

ChatTemplate::ChatTemplate(const ChatTemplateSources& sources, std::string_view source,
                           const jinja::Limits& limits)
    : compiled_(std::make_shared<const Compiled>(Compiled{.usual = {source, sources, limits}})) {
  compiled_->usual.parsed();
}

bool ChatTemplate::is_fallback() const { return compiled_->is_fallback; }

std::optional<std::string> ChatTemplate::end_of_turn() const {
  return is_fallback() ? std::optional(std::string(chat::plain_next_turn)) : std::nullopt;
}

const std::string& ChatTemplate::source(bool with_tools) const {
  return compiled_->variant(with_tools).source();
}

MarkedText ChatTemplate::render(const Json& messages, const ChatOptions& options) const {
  const bool with_tools = options.tools && jinja::from_json(*options.tools, false).is_true();
  return compiled_->variant(with_tools).render(messages, options);
}

}  // namespace myna
