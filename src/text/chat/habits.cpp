#include "text/chat/habits.h"

namespace myna::chat {
namespace {

constexpr std::string_view trial_tools = R"([{"type": "function", "function": {
  "name": "trial", "description": "A trial.", "parameters": {"type": "object", "required": [],
  "properties": {"key": {"type": "string", "description": "A key."}}}}}])";

constexpr std::string_view sought_text = R"("SOUGHT")";
// A template that shows the extra key has printed the parts whole, without reading them.
constexpr std::string_view sought_parts = R"([{"type": "text", "text": "SOUGHT", "DUMPED": 0}])";

bool shows(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string trial_message(std::string_view role, std::string_view content) {
  return fmt::format(R"({{"role": "{}", "content": {}}})", role, content);
}

std::string trial_call(std::string_view arguments, std::string_view result) {
  return fmt::format(
      R"({{"role": "assistant", "content": "", "tool_calls": [{{"id": "abcdefghi",
           "type": "function", "function": {{"name": "trial", "arguments": {}}}}}]}},
         {{"role": "tool", "tool_call_id": "abcdefghi", "name": "trial", "content": {}}})",
      arguments, result);
}

Habits::Arguments discover_arguments(const std::string& question, const TrialRenderer& render) {
  const auto with = [&](std::string_view arguments) {
    return render(fmt::format("[{}, {}]", question, trial_call(arguments, R"("Done.")")),
                  trial_tools);
  };
  const std::string from_object = with(R"({"key": "SOUGHT"})");
  if (shows(from_object, "{'key': 'SOUGHT'}")) return Habits::Arguments::Either;
  const bool needs_text =
      !shows(from_object, "SOUGHT") && shows(with(R"("{\"key\": \"SOUGHT\"}")"), "SOUGHT");
  return needs_text ? Habits::Arguments::Text : Habits::Arguments::Objects;
}

/// `render` takes the content, as JSON text, of the message under trial.
Habits::Content discover_content(const std::function<std::string(std::string_view)>& render) {
  const std::string from_parts = render(sought_parts);
  if (!shows(from_parts, "SOUGHT") || shows(from_parts, "DUMPED")) return Habits::Content::Text;
  return shows(render(sought_text), "SOUGHT") ? Habits::Content::Either : Habits::Content::Parts;
}

}  // namespace

Habits discover_habits(std::string_view source, const TrialRenderer& render) {
  Habits habits;
  habits.knows_developer_role = shows(source, "'developer'") || shows(source, "\"developer\"");
  habits.content["user"] = discover_content([&](std::string_view content) {
    return render(fmt::format("[{}]", trial_message("user", content)), "null");
  });
  const std::string question =
      trial_message("user", habits.content["user"] == Habits::Content::Parts
                                ? R"([{"type": "text", "text": "Hi."}])"
                                : R"("Hi.")");
  for (const char* role : {"system", "developer"}) {
    habits.content[role] = discover_content([&](std::string_view content) {
      return render(fmt::format("[{}, {}]", trial_message(role, content), question), "null");
    });
  }
  habits.content["assistant"] = discover_content([&](std::string_view content) {
    return render(fmt::format("[{0}, {1}, {0}]", question, trial_message("assistant", content)),
                  "null");
  });
  habits.arguments = discover_arguments(question, render);
  const std::string_view arguments = habits.arguments == Habits::Arguments::Text ? R"("{}")" : "{}";
  habits.content["tool"] = discover_content([&](std::string_view content) {
    return render(fmt::format("[{}, {}]", question, trial_call(arguments, content)), trial_tools);
  });
  return habits;
}

}  // namespace myna::chat
