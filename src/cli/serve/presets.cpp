#include "cli/serve/presets.h"

#include "base/error.h"
#include "base/text_file.h"

namespace myna {
namespace {

std::string without_blanks(const std::string& text) {
  const size_t begin = text.find_first_not_of(" \t\r");
  return begin == std::string::npos
             ? ""
             : text.substr(begin, text.find_last_not_of(" \t\r") + 1 - begin);
}

void add_setting(const std::string& key, const std::string& value, const CommandLine& line,
                 Preset& preset) {
  if (key == "load-on-startup") return parse_value(value, preset.loads_at_start);
  if (key == "stop-timeout") return;  // A model is unloaded only once its requests have ended.
  for (const char* dashes : {"--", "-", ""}) {
    const Argument* argument = line.find(dashes + key);
    if (argument != nullptr && argument->names.front().starts_with('-')) {
      return preset.words.push_back(argument->names.front() + "=" + value);
    }
  }
  fail("there is no flag --{}", key);
}

}  // namespace

std::map<std::string, Preset> read_presets(const std::string& path, const CommandLine& line) {
  std::map<std::string, Preset> presets;
  Preset* preset = &presets["*"];
  for (const std::string& row : split_list(read_text_file(path), '\n')) {
    const std::string text = without_blanks(row);
    if (text.empty() || text[0] == ';' || text[0] == '#') continue;
    if (text.size() > 2 && text.front() == '[' && text.back() == ']') {
      preset = &presets[text.substr(1, text.size() - 2)];
      continue;
    }
    try {
      const size_t equals = text.find('=');
      require(equals != std::string::npos && equals > 0, "expected [MODEL] or FLAG = VALUE");
      const std::string key = without_blanks(text.substr(0, equals));
      const std::string value = without_blanks(text.substr(equals + 1));
      require(key != "version" || value == "1", "only version 1 is known");
      if (key != "version") add_setting(key, value, line, *preset);
    } catch (const Error& error) {
      fail("{}, at \"{}\": {}", path, text, error.what());
    }
  }
  return presets;
}

}  // namespace myna
