#include "cli/run/settings.h"

#include "base/terminal.h"
#include "base/text_file.h"
#include "cli/prompt_flags.h"

namespace myna {
namespace {

void declare_conversation(CommandLine& line, RunSettings& settings, PromptFlags& system) {
  line.option("-sys, --system-prompt TEXT", system.prompt, "The system message of a chat");
  line.option("-sysf, --system-prompt-file FILE", system.file, "A file that holds it");
  line.option("-r, --reverse-prompt, --stop TEXT", settings.request.stop_strings,
              "End the reply before this text; may be repeated");
  line.heading("Conversation");
  line.on_flag(
      "-cnv, --conversation", [&] { settings.chats = true; },
      "Chat, even with a model that has no template");
  line.on_flag(
      "-no-cnv, --no-conversation", [&] { settings.chats = false; },
      "Continue the text as it is, without a template");
  line.flag("-i, --interactive", settings.is_interactive,
            "After any prompt, read messages from standard input, one a line");
  line.flag("-st, --single-turn", settings.single_turn, "Exit after the first reply");
  line.option("--chat-template-kwargs JSON", settings.template_variables,
              "More variables for the template");
  line.on_value(
      "-rea, --reasoning [on|off|auto]",
      [&](const std::string& text) {
        settings.reasons = text == "auto" ? std::nullopt : std::optional(parse_as<bool>(text));
      },
      "Whether the model thinks first (default: as its template says)");
  line.option("--reasoning-budget N", settings.reasoning_budget,
              "The most tokens of reasoning (default: -1, any number)");
}

void declare_output(CommandLine& line, RunSettings& settings) {
  const auto from_file = [](std::string& target) {
    return [&target](const std::string& path) { target = read_constraint_file(path); };
  };
  line.heading("Output");
  line.option("--grammar GBNF", settings.grammar, "Hold the reply to a grammar");
  line.on_value("--grammar-file FILE", from_file(settings.grammar), "The same, from a file");
  line.option("-j, --json-schema JSON", settings.schema, "Hold the reply to a JSON Schema");
  line.on_value("-jf, --json-schema-file FILE", from_file(settings.schema),
                "The same, from a file");
  line.flag("-sp, --special", settings.request.show_special_tokens, "Show special tokens");
  line.on_flag(
      "--display-prompt", [&] { settings.shows_prompt = true; },
      "Print a text before its continuation (default: on a terminal)");
  line.on_flag(
      "--no-display-prompt", [&] { settings.shows_prompt = false; }, "Print only the reply");
  line.flag("--no-show-timings, --no-perf", settings.shows_timings, "Print no speeds", false);
  line.heading("");
  for (const char* spelling : {"--simple-io", "--show-timings, --perf"}) {
    line.on_flag(
        spelling, [] {}, "");
  }
  line.on_value(
      "-co, --color [on|off|auto]", [](const std::string&) {}, "");
}

}  // namespace

RunSettings read_run_settings(CommandLine& line) {
  RunSettings settings;
  settings.engine.options.max_sequences = 1;
  // One conversation goes back only to its latest turns.
  settings.engine.options.max_snapshots = 8;
  PromptFlags input, system;
  settings.model.declare(line);
  input.declare(line);
  declare_conversation(line, settings, system);
  declare_output(line, settings);
  declare_sampling_flags(line, settings.request);
  settings.engine.declare(line);
  line.parse();

  require(!system.prompt || !system.file, "give -sys or -sysf, not both");
  require(settings.grammar.empty() || settings.schema.empty(),
          "give a grammar or a JSON Schema, not both");
  system.escapes = input.escapes;
  settings.system = system.text();
  require(!settings.system || settings.chats != false, "-no-cnv leaves no place for -sys");
  for (std::string& stop : settings.request.stop_strings) stop = input.unescape(stop);

  settings.prompt = input.text();
  if (!settings.prompt && !settings.is_interactive && !is_terminal(stdin) &&
      !settings.model.name.empty()) {
    settings.prompt = read_prompt_file("/dev/stdin");
    require(!settings.prompt->empty(), "there is no prompt: give -p, -f or text on standard input");
  }
  settings.is_interactive |= !settings.prompt;
  // No later prompt could use what a single one leaves.
  settings.request.cache_prompt =
      settings.is_interactive || !settings.engine.options.cache_folder.empty();
  return settings;
}

}  // namespace myna
