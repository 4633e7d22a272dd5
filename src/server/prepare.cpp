#include "server/prepare.h"

#include <algorithm>

#include "base/log.h"
#include "engine/constraints.h"
#include "text/reply_format.h"

namespace myna::server {
namespace {

std::string first_few(const std::vector<std::string>& places) {
  constexpr size_t most = 8;
  std::string text;
  for (size_t i = 0; i < std::min(places.size(), most); ++i) {
    text += fmt::format("{}{:.200}", i > 0 ? ", " : "", places[i]);
  }
  return places.size() > most ? fmt::format("{} and {} more", text, places.size() - most) : text;
}

Grammar compile(Call& call, const OutputFormat& format) {
  const GrammarCompiler& compiler = call.model().grammars();
  const SchemaOptions options{.max_whitespace = static_cast<int>(std::min<size_t>(
                                  call.settings.limits.json_whitespace, INT32_MAX))};
  switch (format.kind) {
    case OutputFormat::Kind::Regex: return compiler.from_regex(format.source.text());
    case OutputFormat::Kind::Gbnf: return compiler.from_gbnf(format.source.text());
    case OutputFormat::Kind::JsonSchema: return compiler.from_schema(format.source.json(), options);
    default: return compiler.from_schema(Field::parse(R"({"type":"object"})", "").json(), options);
  }
}

/// An answer must be valid, so a schema that could be broken is refused.
std::optional<Grammar> answer_grammar(Call& call, const OutputFormat& asked) {
  const OutputFormat& format =
      asked.kind == OutputFormat::Kind::Free ? call.model().defaults().format : asked;
  if (format.kind == OutputFormat::Kind::Free) return std::nullopt;
  std::optional<Grammar> grammar;
  try {
    grammar = compile(call, format);
  } catch (const FieldError&) {
    throw;
  } catch (const Error& error) {
    format.source.reject(fmt::format("cannot be used: {}", error.what()));
  }
  if (!grammar->unenforced().empty()) {
    format.source.reject("has keywords that cannot be enforced: " +
                         first_few(grammar->unenforced()));
  }
  return grammar;
}

/// An agent's tools are not its user's to change, so only a strict one is refused for them.
void report_unenforced(Call& call, const std::vector<Tool>& tools,
                       const std::vector<std::string>& places) {
  if (places.empty()) return;
  for (const Tool& tool : tools) {
    if (!tool.is_strict) continue;
    for (const std::string& place : places) {
      const size_t name_end = place.find_first_of(":# ", tool.name.size());
      if (place.substr(0, name_end) != tool.name) continue;
      tool.parameters.reject("is strict, but has a keyword that cannot be enforced: " + place);
    }
  }
  call.exchange.add_headers({{"X-Unenforced-Keywords", http::header_text(first_few(places))}});
  log(LogLevel::Warning, "event=unenforced_keywords count={}", places.size());
}

ReplyOptions::Calls allowed_calls(Call& call, const Conversation& conversation) {
  switch (conversation.tool_choice.kind) {
    case ToolChoice::Kind::Auto: return ReplyOptions::Calls::Allowed;
    case ToolChoice::Kind::None: return ReplyOptions::Calls::Forbidden;
    case ToolChoice::Kind::Required: break;
  }
  if (conversation.tools.empty()) call.body["tool_choice"].reject("needs at least one tool");
  return ReplyOptions::Calls::Required;
}

}  // namespace

void prepare_completion(Call& call, const OutputFormat& format, Job& job) {
  if (const std::optional<Grammar> grammar = answer_grammar(call, format)) {
    job.make_constraint = [grammar = *grammar] { return constraint_from(GrammarMatcher(grammar)); };
  }
}

void prepare_chat(Call& call, const Conversation& conversation, Job& job) {
  const ServedModel& model = call.model();
  const MarkedText prompt = render_prompt(call, conversation);
  job.prompts = {encode_prompt(call, prompt)};

  const Field tools = tool_definitions(conversation.tools);
  const ToolChoice& choice = conversation.tool_choice;
  const ReasoningOptions& reasoning = conversation.reasoning;
  const ReplyOptions options{
      .tools = conversation.tools.empty() ? nullptr : &tools.json(),
      .calls = allowed_calls(call, conversation),
      .only_tool = choice.name,
      .parallel_calls = choice.parallel && choice.name.empty(),
      .grammars = &model.grammars(),
      .answer = answer_grammar(call, conversation.format),
      .reasoning_budget = reasoning.enabled.value_or(true) ? reasoning.budget : 0,
      .reasoning_in_text = reasoning.in_content};
  job.plan = std::make_shared<ReplyPlan>(model.reply_format().plan(prompt, options));
  report_unenforced(call, conversation.tools, job.plan->unenforced());
  job.end_of_turn = model.chat_template().end_of_turn();
  if (job.end_of_turn) job.request.stop_strings.push_back(*job.end_of_turn);
  job.request.shown_tokens = model.reply_format().marker_tokens();
  job.make_constraint = [plan = job.plan]() -> std::shared_ptr<TokenConstraint> {
    std::optional<ReplyConstraint> constraint = plan->make_constraint();
    return constraint ? constraint_from(std::move(*constraint)) : nullptr;
  };
}

}  // namespace myna::server
