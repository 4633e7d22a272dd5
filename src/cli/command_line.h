// Declares and parses one command's arguments. Only parse_arguments.cpp sees the parsing library,
// which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace myna {

// These read a whole text as one value, or throw an error that says what was expected.
void parse_value(const std::string& text, std::string& value);
void parse_value(const std::string& text, int& value);
void parse_value(const std::string& text, int64_t& value);
void parse_value(const std::string& text, float& value);
void parse_value(const std::string& text, double& value);
/// Takes on, off, true, false, 1, 0 and the like.
void parse_value(const std::string& text, bool& value);

template <class T>
void parse_value(const std::string& text, std::optional<T>& value) {
  parse_value(text, value.emplace());
}

/// Each use of the option adds one value.
template <class T>
void parse_value(const std::string& text, std::vector<T>& values) {
  parse_value(text, values.emplace_back());
}

template <class T>
T parse_as(const std::string& text) {
  T value{};
  parse_value(text, value);
  return value;
}

/// Leaves out empty parts.
std::vector<std::string> split_list(std::string_view text, char separator = ',');

struct Argument {
  enum class Kind { Flag, Value, OptionalValue, Positional, Positionals };

  Kind kind = Kind::Value;
  std::vector<std::string> names;
  std::string value_name;
  std::string help;
  std::string heading;
  std::string variable;
  std::function<void(const std::string&)> set;

  /// The environment variable that is read when the argument is absent.
  Argument& env(std::string name) {
    variable = std::move(name);
    return *this;
  }
};

/// A `spelling` lists the names and then what the value is called: "-ngl, --n-gpu-layers N". A name
/// may have one dash and several letters. Where an option is repeated, each value is set in turn.
/// Whatever a declaration refers to must last until `parse` returns.
class CommandLine {
 public:
  /// Thrown by `parse` after it has printed the help.
  struct HelpShown {};

  CommandLine(std::string command, std::string summary, std::vector<std::string> words);

  /// Heads the options that follow in the help. Those under an empty heading are left out of it.
  void heading(std::string text) { heading_ = std::move(text); }

  /// Takes no value.
  Argument& flag(std::string_view spelling, bool& target, std::string help, bool value = true);
  Argument& on_flag(std::string_view spelling, std::function<void()> set, std::string help);

  /// A value name in square brackets, as "-fa [on|off|auto]", lists the words that may follow the
  /// option. Without one of them, the value is the first.
  Argument& on_value(std::string_view spelling, std::function<void(const std::string&)> set,
                     std::string help);
  template <class T>
  Argument& option(std::string_view spelling, T& target, std::string help) {
    return on_value(
        spelling, [&target](const std::string& text) { parse_value(text, target); },
        std::move(help));
  }

  /// Positionals are optional: the command checks those that it needs.
  void positional(std::string name, std::string& target, std::string help);
  void positionals(std::string name, std::vector<std::string>& target, std::string help);

  /// The option that has this name or this environment variable, if one is declared.
  const Argument* find(std::string_view name) const;
  const std::vector<std::string>& words() const { return words_; }

  /// Also handles -h and -v. Errors name the argument at fault.
  void parse();

 private:
  Argument& add(Argument::Kind kind, std::string_view spelling, std::string help);

  std::string command_;
  std::string summary_;
  std::vector<std::string> words_;
  std::string heading_ = "Options";
  std::vector<Argument> arguments_;
};

}  // namespace myna
