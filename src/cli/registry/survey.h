// Every class that the architecture files claim, with its evidence and its share of a census.
#pragma once

#include "model/census.h"
#include "model/evidence.h"

namespace myna::registry {

/// In rising order. A class is only `Declared` until its architecture is seen to build a graph.
enum class Level { Declared, Mapped, OwnReading, Checked, RealWeights };

std::string_view level_name(Level level);

struct SurveyedClass {
  std::string name;
  Level level = Level::Declared;
  std::optional<ClassEvidence> evidence;
};

struct SurveyedArchitecture {
  Architecture architecture;
  std::string path;
  std::string summary;  ///< The comment that opens its file.
  int lines = 0;
  std::vector<SurveyedClass> classes;
  std::vector<std::string> faults;
};

struct Coverage {
  int64_t mapped = 0;
  int64_t checked = 0;            ///< Against transformers.
  std::vector<Census::Row> gaps;  ///< The classes that are not checked, largest first.
};

struct Survey {
  std::vector<SurveyedArchitecture> architectures;  ///< By name.
  std::vector<std::string> devices;                 ///< Those that open on this machine.
  Census census;
  Coverage coverage;
};

/// Samples are built where evidence is stale, or everywhere if `builds_all`.
Survey survey(const std::vector<std::filesystem::path>& folders, Census census, bool builds_all);

void print_table(const Survey& survey);
void print_coverage(const Survey& survey);
void print_json(const Survey& survey);
/// The text of docs/models.md.
void print_markdown(const Survey& survey);

}  // namespace myna::registry
