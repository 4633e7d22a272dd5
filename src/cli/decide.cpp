// `myna decide`: answers typed questions about one state, or about each line of a file.
#include "engine/decisions/decide.h"

#include <nlohmann/json.hpp>

#include <cstdio>
#include <fstream>

#include "base/log.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "model/decision_model.h"
#include "model/decisions/questions.h"
#include "text/reply_format.h"

namespace myna {
namespace {

struct DecideFlags {
  std::optional<std::string> state, state_file, lines, questions;
  Json asked = Json::object();

  void declare(CommandLine& line) {
    line.heading("States");
    line.option("-p, --state TEXT", state, "The state, as text");
    line.option("--state-file FILE", state_file, "The state: JSON if the name ends in .json");
    line.option("-f, --file FILE", lines,
                "JSON Lines, or - for standard input: each line is a state, or a request that has "
                "one under \"state\"");
    line.heading("Questions");
    line.option("-q, --questions JSON", questions, "An object of questions by id, or its file");
    line.on_value(
        "--ask TEXT", [this](const std::string& text) { asked[text]["type"] = "noul"; },
        "Add a question whose answer is yes or no");
  }

  /// Null if there are none.
  Json read_questions() const {
    const bool is_inline = questions && questions->find('{') != std::string::npos;
    Json all = !questions  ? Json::object()
               : is_inline ? parse_json(*questions, "--questions")
                           : parse_json(read_text_file(*questions), *questions);
    require(all.is_object(), "--questions must be an object of questions by id");
    all.update(asked);
    return all.empty() ? Json() : all;
  }

  Json read_state() const {
    if (!state_file) return state.value_or("");
    const std::string text = read_text_file(*state_file);
    return state_file->ends_with(".json") ? parse_json(text, *state_file) : Json(text);
  }
};

/// Through text, so that bytes that are not UTF-8 are replaced.
Json request_about(const Json& state, const Json& questions) {
  Json request;
  request["state"] = state;
  request["questions"] = questions;
  return parse_json(dump_json(request), "the request");
}

Json request_of_line(const std::string& line, const Json& questions) {
  Json given = parse_json(line, "the line");
  if (!given.contains("state")) return request_about(given, questions);
  if (!given.contains("questions")) given["questions"] = questions;
  return given;
}

/// A line that fails gives an error in its place, so that the lines of the output match the
/// input's.
int decide_lines(std::istream& input, Engine& engine, const Json& questions,
                 const DecisionOptions& options) {
  int status = 0;
  std::string line;
  for (size_t number = 1; std::getline(input, line); ++number) {
    require(number > 1 || !is_utf16(line), "the file of states is in UTF-16: save it as UTF-8");
    trim_line_marks(line);
    if (line.find_first_not_of(" \t") == std::string::npos) continue;
    try {
      fmt::print("{}\n", decide(engine, request_of_line(line, questions), options));
    } catch (const Error& error) {
      log(LogLevel::Warning, "line {}: {}", number, error.what());
      fmt::print("{{\"error\":{{\"line\":{},\"message\":{}}}}}\n", number, dump_json(error.what()));
      status = 1;
    }
    std::fflush(stdout);
  }
  require(!input.bad(), "the file of states cannot be read");
  return status;
}

}  // namespace

int decide_command(CommandLine& line) {
  ModelFlags model;
  EngineFlags engine_flags;
  DecideFlags flags;
  model.declare(line);
  flags.declare(line);
  engine_flags.declare(line);
  line.parse();
  require(flags.state.has_value() + flags.state_file.has_value() + flags.lines.has_value() == 1,
          "give the states with one of --state, --state-file and --file");
  const Json questions = flags.read_questions();
  require(flags.lines || !questions.is_null(), "give the questions with --questions or --ask");

  // Faults in the input show before the model loads.
  const Json request = request_about(flags.read_state(), questions);
  if (!questions.is_null()) decisions::read_questions(request);
  std::ifstream input;
  if (flags.lines) input.open(*flags.lines == "-" ? "/dev/stdin" : *flags.lines);
  require(input.good(), "cannot open {}", flags.lines.value_or(""));

  const std::unique_ptr<Engine> engine = engine_flags.start(model);
  const LoadedModel& loaded = engine->loaded();
  DecisionOptions options{.model_name = loaded.path.filename()};
  std::optional<ReplyFormat> format;
  if (can_decide(loaded) && !loaded.model.decisions->is_trained_to_decide()) {
    log(LogLevel::Info, "this is not a decision model, so its probabilities are not calibrated");
    options.reply_format = &format.emplace(*loaded.chat_template, loaded.tokenizer,
                                           model.options.architecture_folders);
  }
  if (flags.lines) return decide_lines(input, *engine, questions, options);
  fmt::print("{}\n", decide(*engine, request, options));
  return 0;
}

}  // namespace myna
