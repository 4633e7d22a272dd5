// `myna registry`: what the architecture files support and on what evidence, and a start for a new
// one.
#include <algorithm>
#include <cctype>

#include "base/embedded.h"
#include "base/error.h"
#include "base/pending_file.h"
#include "cli/commands.h"
#include "cli/registry/survey.h"

namespace myna {

EmbeddedFiles registry_templates();

namespace registry {
namespace {

std::string replaced(std::string text, std::string_view mark, const std::string& value) {
  for (size_t at = 0; (at = text.find(mark, at)) != std::string::npos; at += value.size()) {
    text.replace(at, mark.size(), value);
  }
  return text;
}

bool is_plain_name(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-'; };
  return !name.empty() && std::all_of(name.begin(), name.end(), is_plain);
}

void start_file(const std::string& name, std::string class_name,
                const std::filesystem::path& folder) {
  if (class_name.empty() && !name.empty()) {
    class_name = static_cast<char>(std::toupper(name[0])) + name.substr(1) + "ForCausalLM";
  }
  require(is_plain_name(name) && is_plain_name(class_name),
          "a name may hold only letters, digits, _ and -");
  require(!read_registry().named(name), "the architecture {} exists already", name);
  const std::filesystem::path path = folder / (name + ".lua");
  require(!exists(path), "{} exists already", path.string());
  create_directories(folder);
  const std::string text(registry_templates().front().content);
  write_file_atomically(path, replaced(replaced(text, "@NAME@", name), "@CLASS@", class_name));
  fmt::print("Wrote {}. Edit it, then run:\n  myna verify MODEL --architectures {}\n",
             path.string(), folder.string());
}

int check(const Survey& survey) {
  size_t passed = 0;
  for (const SurveyedArchitecture& surveyed : survey.architectures) {
    for (const std::string& fault : surveyed.faults) {
      fmt::print("FAIL {}: {}\n", surveyed.architecture.name, fault);
    }
    passed += surveyed.faults.empty() ? 1 : 0;
  }
  const bool has_fallen = survey.coverage.checked < survey.census.floor;
  if (has_fallen) {
    fmt::print("FAIL coverage: {} models are checked, fewer than the census's floor of {}\n",
               survey.coverage.checked, survey.census.floor);
  }
  fmt::print("{} of {} architectures passed\n", passed, survey.architectures.size());
  return passed < survey.architectures.size() || has_fallen ? 1 : 0;
}

}  // namespace
}  // namespace registry

int registry_command(CommandLine& line) {
  std::vector<std::string> words, folder_names;
  std::string census, class_name;
  bool json = false, markdown = false, checks = false;
  line.positionals("new NAME", words, "Write NAME.lua, a decoder to start from");
  line.option("--class CLASS", class_name, "For new: the first of config.json's architectures");
  line.option("--architectures DIR", folder_names,
              "A folder of your own architecture files (for new, by default my-architectures)");
  line.option("--census FILE", census, "Print the coverage of a census, and its largest gaps");
  line.flag("--json", json, "Print JSON");
  line.flag("--markdown", markdown, "Print the manual's page of models");
  line.flag("--check", checks,
            "Fail on stale evidence, a class claimed twice, a mapped look-alike or lower coverage");
  line.parse();

  const std::vector<std::filesystem::path> folders(folder_names.begin(), folder_names.end());
  if (!words.empty()) {
    require(words.size() == 2 && words[0] == "new", "expected `myna registry new NAME`");
    registry::start_file(words[1], class_name, folders.empty() ? "my-architectures" : folders[0]);
    return 0;
  }
  const registry::Survey survey =
      registry::survey(folders, census.empty() ? built_in_census() : read_census(census), checks);
  if (checks) return registry::check(survey);
  if (json) {
    print_json(survey);
  } else if (markdown) {
    print_markdown(survey);
  } else {
    census.empty() ? print_table(survey) : print_coverage(survey);
  }
  return 0;
}

}  // namespace myna
