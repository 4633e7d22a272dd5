#include "cli/command_line.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"

namespace myna {
namespace {

template <class Number>
void parse_number(const std::string& text, Number& value, std::string_view expected) {
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + text.starts_with('+'), end, value);
  require(error != std::errc::result_out_of_range, "{} is out of range", text);
  require(error == std::errc() && stop == end && !std::isnan(value), "expected {}, not \"{}\"",
          expected, text);
}

}  // namespace

void parse_value(const std::string& text, std::string& value) { value = text; }
void parse_value(const std::string& text, int& value) { parse_number(text, value, "an integer"); }
void parse_value(const std::string& text, int64_t& value) {
  parse_number(text, value, "an integer");
}
void parse_value(const std::string& text, float& value) { parse_number(text, value, "a number"); }
void parse_value(const std::string& text, double& value) { parse_number(text, value, "a number"); }

void parse_value(const std::string& text, bool& value) {
  value = text == "1" || text == "on" || text == "true" || text == "enabled";
  require(value || text == "0" || text == "off" || text == "false" || text == "disabled",
          "expected on or off, not \"{}\"", text);
}

std::vector<std::string> split_list(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t length = std::min(text.find(separator), text.size());
    if (length > 0) parts.emplace_back(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return parts;
}

CommandLine::CommandLine(std::string command, std::string summary, std::vector<std::string> words)
    : command_(std::move(command)), summary_(std::move(summary)), words_(std::move(words)) {}

Argument& CommandLine::add(Argument::Kind kind, std::string_view spelling, std::string help) {
  Argument argument{.kind = kind, .help = std::move(help), .heading = heading_};
  for (std::string& word : split_list(spelling, ' ')) {
    if (word.ends_with(',')) word.pop_back();
    if (word.starts_with('-')) {
      argument.names.push_back(std::move(word));
    } else {
      argument.value_name = std::move(word);
    }
  }
  return arguments_.emplace_back(std::move(argument));
}

const Argument* CommandLine::find(std::string_view name) const {
  for (const Argument& argument : arguments_) {
    const bool has_name = std::count(argument.names.begin(), argument.names.end(), name) > 0;
    if (has_name || argument.variable == name) return &argument;
  }
  return nullptr;
}

Argument& CommandLine::flag(std::string_view spelling, bool& target, std::string help, bool value) {
  return on_flag(
      spelling, [&target, value] { target = value; }, std::move(help));
}

Argument& CommandLine::on_flag(std::string_view spelling, std::function<void()> set,
                               std::string help) {
  Argument& argument = add(Argument::Kind::Flag, spelling, std::move(help));
  argument.set = [set = std::move(set)](const std::string& text) {
    if (parse_as<bool>(text)) set();
  };
  return argument;
}

Argument& CommandLine::on_value(std::string_view spelling,
                                std::function<void(const std::string&)> set, std::string help) {
  Argument& argument = add(Argument::Kind::Value, spelling, std::move(help));
  if (argument.value_name.starts_with('[')) argument.kind = Argument::Kind::OptionalValue;
  argument.set = std::move(set);
  return argument;
}

void CommandLine::positional(std::string name, std::string& target, std::string help) {
  Argument& argument = add(Argument::Kind::Positional, "", std::move(help));
  argument.names = {std::move(name)};
  argument.set = [&target](const std::string& text) { target = text; };
}

void CommandLine::positionals(std::string name, std::vector<std::string>& target,
                              std::string help) {
  Argument& argument = add(Argument::Kind::Positionals, "", std::move(help));
  argument.names = {std::move(name)};
  argument.set = [&target](const std::string& text) { target.push_back(text); };
}

}  // namespace myna
