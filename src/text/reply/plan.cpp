#include "text/reply/plan.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace myna::reply {
namespace {

using Start = ReadingRules::Start;

struct PromptEnd {
  std::string_view frame;  ///< The template's text, less its last white space.
  std::string_view begun;  ///< A message that the reply continues.

  bool has(const Pattern& marker) const {
    const std::string text = spell(marker);
    return !trim(text).empty() && frame.ends_with(trim(text));
  }
};

PromptEnd find_end(const MarkedText& prompt) {
  const std::string_view text = prompt.text;
  const bool is_begun = !prompt.literal.empty() && prompt.literal.back().end == text.size();
  const size_t start = is_begun ? prompt.literal.back().begin : text.size();
  return {trim_end(text.substr(0, start)), text.substr(start)};
}

Start find_start(const Format& format, const PromptEnd& end) {
  ReadingRules rules{.format = &format};
  if (end.has(format.reasoning_open)) rules.start = Start::Reasoning;
  if (end.has(format.reasoning_close) || end.has(format.text_open)) rules.start = Start::Answer;
  if (end.begun.empty()) return rules.start;
  Reader reader(rules);
  reader.push(end.begun);
  return reader.is_reasoning() ? Start::Reasoning : Start::Answer;
}

/// The ways to answer, from the start or from the end of the reasoning.
std::vector<Course> answer_courses(const Plan& plan, const ReplyOptions& options,
                                   const PromptEnd* start) {
  const Dialect& dialect = *plan.dialect;
  const Format& format = dialect.format();
  const bool is_in_text = start && (start->has(format.text_open) || !start->begun.empty());
  const Pattern opening = start ? Pattern() : format.after_reasoning;
  const Pattern to_text = is_in_text ? Pattern() : opening + format.text_open;
  std::vector<Course> courses;
  if (plan.calls) {
    const Pattern lead = format.text_precedes_calls ? to_text + format.text_close : opening;
    courses.push_back({dialect.encode(lead), plan.calls});
  }
  if (!options.answer || options.calls == ReplyOptions::Calls::Required) return courses;
  courses.push_back(
      {dialect.encode(to_text), options.answer, std::string(start ? start->begun : "")});
  if (!start && to_text.empty()) {
    // Models put white space after their reasoning, and a schema allows none.
    for (const char* space : {"\n", "\n\n"}) {
      courses.push_back({dialect.encode({{Piece::Kind::Space, space}}), options.answer});
    }
  }
  return courses;
}

void hold_answer(Plan& plan, const ReplyOptions& options, const PromptEnd& end) {
  const Dialect& dialect = *plan.dialect;
  plan.at_start = answer_courses(plan, options, &end);
  plan.after_reasoning = answer_courses(plan, options, nullptr);
  plan.reading.text_is_verbatim = true;
  plan.reading.reads_reasoning = dialect.recognition().has_reasoning;
  if (plan.reading.reads_reasoning && plan.reading.start == Start::Open) {
    Pattern opener = dialect.format().reasoning_open;
    if (opener.back().kind == Piece::Kind::Space) opener.pop_back();
    plan.at_start.push_back({dialect.encode(opener)});
  }
}

}  // namespace

std::string way_to_answer(const Format& format, const MarkedText& prompt) {
  const PromptEnd end = find_end(prompt);
  if (find_start(format, end) != Start::Reasoning) {
    return end.has(format.text_open) ? "" : spell(format.text_open);
  }
  const std::string markers =
      spell(format.reasoning_close + format.after_reasoning + format.text_open);
  // A closer on a line of its own is followed by an empty line.
  return markers.starts_with('\n') ? markers + "\n\n" : markers;
}

Plan make_plan(std::shared_ptr<const Dialect> dialect, const MarkedText& prompt,
               const ReplyOptions& options) {
  const Format& format = dialect->format();
  const PromptEnd end = find_end(prompt);
  Plan plan{.dialect = std::move(dialect),
            .tools = std::make_shared<Json>(options.tools ? *options.tools : Json())};
  plan.reading = {.format = &format,
                  .tools = read_tools(*plan.tools),
                  .start = find_start(format, end),
                  .continues_text = !end.begun.empty(),
                  .reasoning_in_text = options.reasoning_in_text};
  std::vector<Tool>& tools = plan.reading.tools;
  if (!options.only_tool.empty()) {
    std::erase_if(tools, [&](const Tool& tool) { return tool.name != options.only_tool; });
    require(!tools.empty(), "the chosen tool '{}' is not among the tools", options.only_tool);
  }
  const bool must_call = options.calls == ReplyOptions::Calls::Required;
  require(!must_call || !tools.empty(), "a tool call is required, but there are no tools");

  plan.forbids_calls = options.calls == ReplyOptions::Calls::Forbidden && !tools.empty();
  if (!tools.empty() && !plan.forbids_calls && options.grammars) {
    CallGrammar calls =
        plan.dialect->call_grammar(tools, options.parallel_calls, *options.grammars);
    plan.calls = std::move(calls.grammar);
    plan.unenforced = std::move(calls.unenforced);
  }
  if (options.answer || (must_call && plan.calls)) hold_answer(plan, options, end);
  if (plan.forbids_calls && options.answer) tools.clear();
  const bool may_reason =
      plan.reading.start == Start::Reasoning ||
      (plan.reading.start == Start::Open && plan.dialect->recognition().has_reasoning);
  if (may_reason) plan.reasoning_budget = options.reasoning_budget;
  return plan;
}

}  // namespace myna::reply
