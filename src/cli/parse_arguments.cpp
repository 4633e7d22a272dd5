// Hands a command's declarations to CLI11. It knows no long names with one dash, so every name is
// first replaced by one that it can take.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "cli/command_line.h"

namespace myna {
namespace {

using ArgumentKind = Argument::Kind;

bool is_positional(const Argument& argument) {
  return argument.kind == ArgumentKind::Positional || argument.kind == ArgumentKind::Positionals;
}

std::string library_name(const Argument& argument) {
  if (is_positional(argument)) return argument.names.front();
  for (const std::string& name : argument.names) {
    if (name.starts_with("--")) return name;
  }
  return "-" + argument.names.front();
}

const Argument& find_option(const std::vector<Argument>& arguments, std::string name,
                            const std::string& command) {
  std::replace(name.begin(), name.end(), '_', '-');
  for (const Argument& argument : arguments) {
    if (std::count(argument.names.begin(), argument.names.end(), name) > 0) return argument;
  }
  fail("unknown option {}; `{} --help` lists those that exist", name, command);
}

/// The words with each option in the library's spelling and followed by its value.
std::vector<std::string> library_words(const std::vector<std::string>& words,
                                       const std::vector<Argument>& arguments,
                                       const std::string& command) {
  std::vector<std::string> result;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      result.insert(result.end(), word, words.end());
      break;
    }
    if (word->size() < 2 || !word->starts_with('-')) {
      result.push_back(*word);
      continue;
    }
    const size_t equals = word->find('=');
    const Argument& argument = find_option(arguments, word->substr(0, equals), command);
    result.push_back(library_name(argument));
    const bool is_last = word + 1 == words.end();
    if (equals != std::string::npos) {
      result.push_back(word->substr(equals + 1));
    } else if (argument.kind == ArgumentKind::Flag) {
      result.emplace_back("on");
    } else if (argument.kind == ArgumentKind::OptionalValue) {
      const std::string& list = argument.value_name;
      const auto choices = split_list(list.substr(1, list.size() - 2), '|');
      const bool given = !is_last && std::count(choices.begin(), choices.end(), word[1]) > 0;
      result.push_back(given ? *++word : choices.front());
    } else {
      require(!is_last, "{} needs a value", *word);
      result.push_back(*++word);
    }
  }
  return result;
}

void set_argument(const Argument& argument, const std::string& origin, const std::string& text) {
  try {
    argument.set(text);
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", origin, error.what());
  }
}

/// Shows each option under all of its declared names.
class HelpFormatter : public CLI::Formatter {
 public:
  std::map<const CLI::Option*, const Argument*> declarations;

  std::string make_option_name(const CLI::Option* option, bool /*positional*/) const override {
    return CLI::detail::join(declarations.at(option)->names, ", ");
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return " " + declarations.at(option)->value_name;
  }
  std::string make_option_desc(const CLI::Option* option) const override {
    const Argument& argument = *declarations.at(option);
    return argument.help + (argument.variable.empty() ? "" : " [$" + argument.variable + "]");
  }
};

}  // namespace

void CommandLine::parse() {
  bool wants_help = false;
  heading("General");
  flag("-h, --help", wants_help, "Show this help");
  on_flag(
      "-v, --verbose, --log-verbose", [] { set_log_level(LogLevel::Debug); }, "Log more");
  on_flag(
      "--log-disable", [] { set_log_level(LogLevel::Error); }, "Log only errors");

  CLI::App app(summary_, command_);
  app.set_help_flag();
  const auto formatter = std::make_shared<HelpFormatter>();
  formatter->column_width(36);
  app.formatter(formatter);
  for (const Argument& argument : arguments_) {
    CLI::Option* option = app.add_option(library_name(argument), CLI::callback_t(), argument.help);
    option->group(argument.heading)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (argument.kind == ArgumentKind::Positionals) option->expected(0, -1)->allow_extra_args();
    formatter->declarations[option] = &argument;
  }

  std::vector<std::string> words = library_words(words_, arguments_, command_);
  std::reverse(words.begin(), words.end());
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    fail("{}; see `{} --help`", error.what(), command_);
  }

  // Variables go first, and the rest in the order given, so that the later of two flags wins.
  for (const auto& [option, argument] : formatter->declarations) {
    if (argument->variable.empty() || option->count() > 0) continue;
    if (const auto text = environment_variable(argument->variable.c_str())) {
      set_argument(*argument, argument->variable, *text);
    }
  }
  std::map<const CLI::Option*, size_t> uses;
  for (const CLI::Option* option : app.parse_order()) {
    const Argument& argument = *formatter->declarations.at(option);
    const size_t use = uses[option]++;
    if (use < option->count()) set_argument(argument, argument.names[0], option->results()[use]);
  }
  if (wants_help) {
    fmt::print("{}", app.help());
    throw HelpShown();
  }
}

}  // namespace myna
