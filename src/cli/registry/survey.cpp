#include "cli/registry/survey.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "backends/device.h"
#include "base/error.h"

namespace myna::registry {
namespace {

std::string opening_comment(const std::string& text) {
  std::string comment;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line) && line.starts_with("-- ");) {
    comment += line.substr(comment.empty() ? 3 : 2);
  }
  return comment;
}

Level level_of(const ClassEvidence& evidence) {
  if (evidence.reference == "own reading") return Level::OwnReading;
  return evidence.real_weights.empty() ? Level::Checked : Level::RealWeights;
}

bool builds_samples(const Registry& registry, const Evidence& evidence,
                    SurveyedArchitecture& surveyed) {
  for (const Sample& sample : evidence.samples) {
    try {
      sample_model(registry, surveyed.architecture, sample);
    } catch (const Error& error) {
      surveyed.faults.push_back(fmt::format("{} does not build: {}", sample.name, error.what()));
      return false;
    }
  }
  return !evidence.samples.empty();
}

void weigh_evidence(const Registry& registry, const Evidence& evidence, bool builds_all,
                    SurveyedArchitecture& surveyed) {
  if (evidence.is_stale) {
    surveyed.faults.emplace_back("its evidence is stale; run tests/parity/check.py --evidence");
  }
  if ((evidence.is_stale || builds_all) && !builds_samples(registry, evidence, surveyed)) return;
  for (SurveyedClass& entry : surveyed.classes) {
    entry.level = Level::Mapped;
    const auto found = evidence.classes.find(entry.name);
    if (evidence.is_stale || found == evidence.classes.end()) continue;
    entry.evidence = found->second;
    entry.level = level_of(found->second);
  }
}

void find_conflicts(const Registry& registry, SurveyedArchitecture& surveyed) {
  const Architecture& own = surveyed.architecture;
  for (const std::string& name : own.classes) {
    for (const Architecture& other : registry.architectures) {
      const auto claims = std::count(other.classes.begin(), other.classes.end(), name);
      if (claims > (other.name == own.name ? 1 : 0)) {
        surveyed.faults.push_back(fmt::format("{} is also claimed by {}", name, other.name));
      }
    }
    for (const std::string& look_alike : own.look_alikes) {
      if (!look_alike.starts_with(name + ": ")) continue;
      surveyed.faults.push_back("it maps the look-alike " + look_alike);
    }
  }
}

Coverage coverage_of(const Survey& survey) {
  std::map<std::string_view, Level> levels;
  for (const SurveyedArchitecture& surveyed : survey.architectures) {
    for (const SurveyedClass& entry : surveyed.classes) levels.emplace(entry.name, entry.level);
  }
  Coverage coverage;
  for (const Census::Row& row : survey.census.rows) {
    const Level level = levels[row.class_name];
    if (level >= Level::Mapped) coverage.mapped += row.models;
    if (level >= Level::Checked) coverage.checked += row.models;
    if (level < Level::Checked) coverage.gaps.push_back(row);
  }
  return coverage;
}

/// Every graph runs on every back end, so the devices are the same for all classes.
std::vector<std::string> devices_here() {
  std::vector<std::string> names = {"cpu"};
  const std::string best = open_device("auto", {.threads = 1})->name();
  if (!best.starts_with("cpu")) names.push_back(best);
  return names;
}

}  // namespace

std::string_view level_name(Level level) {
  constexpr std::array<std::string_view, 5> names = {"declared", "mapped",
                                                     "checked against our own reading", "checked",
                                                     "checked on real weights"};
  return names[static_cast<size_t>(level)];
}

Survey survey(const std::vector<std::filesystem::path>& folders, Census census, bool builds_all) {
  const Registry registry = read_registry(folders);
  Survey result{.devices = devices_here(), .census = std::move(census)};
  for (const Architecture& architecture : registry.architectures) {
    const ArchitectureFile& file = registry.files[architecture.files[0]];
    SurveyedArchitecture surveyed{architecture, file.path, opening_comment(file.text)};
    surveyed.lines = static_cast<int>(std::count(file.text.begin(), file.text.end(), '\n'));
    for (const std::string& name : architecture.classes) surveyed.classes.push_back({name});
    if (const auto evidence = find_evidence(architecture, folders)) {
      weigh_evidence(registry, *evidence, builds_all, surveyed);
    } else if (file.is_built_in) {
      surveyed.faults.emplace_back("it has no evidence; run tests/parity/check.py --evidence");
    }
    find_conflicts(registry, surveyed);
    result.architectures.push_back(std::move(surveyed));
  }
  std::sort(result.architectures.begin(), result.architectures.end(),
            [](const auto& a, const auto& b) { return a.architecture.name < b.architecture.name; });
  result.coverage = coverage_of(result);
  return result;
}

}  // namespace myna::registry
