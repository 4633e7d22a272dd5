// A survey as a table, as JSON and as a page of the manual.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <span>

#include "base/json.h"
#include "cli/registry/survey.h"

namespace myna::registry {
namespace {

constexpr size_t gaps_shown = 15;

std::span<const Census::Row> largest_gaps(const Survey& survey) {
  return std::span(survey.coverage.gaps).first(std::min(survey.coverage.gaps.size(), gaps_shown));
}

std::string share(const Survey& survey, int64_t models) {
  return fmt::format("{:.2f}%", 100.0 * models / survey.census.models);
}

Json class_json(const SurveyedClass& entry, const Survey& survey) {
  Json json = {{"name", entry.name}, {"evidence", level_name(entry.level)}};
  json["devices"] = survey.devices;
  if (!entry.evidence) return json;
  json["reference"] = entry.evidence->reference;
  json["cases"] = entry.evidence->cases;
  json["largest_error"] = entry.evidence->largest_error;
  json["gguf_made_by"] = entry.evidence->gguf;
  json["real_weights"] = entry.evidence->real_weights;
  return json;
}

std::string markdown_classes(const SurveyedArchitecture& surveyed) {
  std::vector<std::string> groups;
  for (auto level = static_cast<int>(Level::RealWeights); level >= 0; --level) {
    std::vector<std::string> names;
    for (const SurveyedClass& entry : surveyed.classes) {
      if (entry.level != static_cast<Level>(level)) continue;
      names.push_back(entry.name);
      if (entry.level != Level::RealWeights || !entry.evidence) continue;
      names.back() += fmt::format(" ({})", fmt::join(entry.evidence->real_weights, ", "));
    }
    if (names.empty()) continue;
    groups.push_back(
        fmt::format("*{}*: {}", level_name(static_cast<Level>(level)), fmt::join(names, ", ")));
  }
  return fmt::format("{}", fmt::join(groups, "; "));
}

std::string gguf_makers(const SurveyedArchitecture& surveyed) {
  for (const SurveyedClass& entry : surveyed.classes) {
    if (entry.evidence && !entry.evidence->gguf.empty()) return entry.evidence->gguf.front();
  }
  return "none";
}

constexpr std::string_view markdown_opening = R"(# Models

`myna registry --markdown` writes this page from the [architecture files](../architectures). Of the
{} text-generation models in the [census](../architectures/census.tsv), **{}** have a class
that is checked against transformers, and {} one that is mapped. Every class runs on every device.
Where a class also takes images or sound, myna loads its language model. For a class that is not
here, see [Adding a model](adding-a-model.md).

| evidence | meaning |
|---|---|
| checked on real weights | also passes `myna verify` on the published model named |
| checked | small random checkpoints agree with transformers within 1e-3 in log-probability, in a prompt pass and step by step |
| checked against our own reading | the same against our plain PyTorch model of the published description; not counted as checked |
| mapped | its architecture builds a graph, and no checkpoint of this class name was compared |

A name that transformers lacks, such as `LLaMAForCausalLM`, is checked against the class that
transformers loads for its `model_type`.

The last column says who made the GGUF files that agreed too: llama.cpp's converter, or a test script
that follows the format's specification. No published GGUF file was part of these checks.

| GGUF name | what it is | classes | GGUF |
|---|---|---|---|
)";

}  // namespace

void print_table(const Survey& survey) {
  constexpr std::string_view row = "{:<41} {:<17} {:<10} {}\n";
  const std::string devices = fmt::format("{}", fmt::join(survey.devices, ","));
  fmt::print(row, "class", "GGUF name", "devices", "evidence");
  for (const SurveyedArchitecture& surveyed : survey.architectures) {
    for (const SurveyedClass& entry : surveyed.classes) {
      fmt::print(row, entry.name, surveyed.architecture.name, devices, level_name(entry.level));
    }
  }
}

void print_coverage(const Survey& survey) {
  const Coverage& coverage = survey.coverage;
  fmt::print("models   {}\n", survey.census.models);
  fmt::print("checked  {} ({})\n", coverage.checked, share(survey, coverage.checked));
  fmt::print("mapped   {} ({})\n", coverage.mapped, share(survey, coverage.mapped));
  fmt::print("\nThe largest classes that are not checked:\n");
  for (const Census::Row& row : largest_gaps(survey)) {
    fmt::print("{:>7} {:>7}  {}\n", row.models, share(survey, row.models), row.class_name);
  }
}

void print_json(const Survey& survey) {
  Json architectures = Json::array(), gaps = Json::array();
  for (const SurveyedArchitecture& surveyed : survey.architectures) {
    Json json = {{"name", surveyed.architecture.name}, {"file", surveyed.path}};
    json["lines"] = surveyed.lines;
    json["hash"] = surveyed.architecture.hash;
    Json& classes = json["classes"] = Json::array();
    for (const SurveyedClass& entry : surveyed.classes) classes += class_json(entry, survey);
    json["look_alikes"] = surveyed.architecture.look_alikes;
    json["faults"] = surveyed.faults;
    architectures += std::move(json);
  }
  for (const Census::Row& row : largest_gaps(survey)) {
    gaps += Json{{"class", row.class_name}, {"models", row.models}};
  }
  const Json census = {{"models", survey.census.models},
                       {"checked", survey.coverage.checked},
                       {"mapped", survey.coverage.mapped},
                       {"gaps", gaps}};
  fmt::print("{}\n", dump_json({{"architectures", architectures}, {"census", census}}, 2));
}

void print_markdown(const Survey& survey) {
  fmt::print(markdown_opening, survey.census.models, share(survey, survey.coverage.checked),
             share(survey, survey.coverage.mapped));
  for (const SurveyedArchitecture& surveyed : survey.architectures) {
    fmt::print("| `{}` | {} | {} | {} |\n", surveyed.architecture.name, surveyed.summary,
               markdown_classes(surveyed), gguf_makers(surveyed));
  }
  fmt::print(
      "\n## Look-alikes\n\nThese classes resemble an architecture and compute something "
      "else, so they are never loaded as it.\n\n| architecture | class and reason |\n"
      "|---|---|\n");
  for (const SurveyedArchitecture& surveyed : survey.architectures) {
    for (const std::string& look_alike : surveyed.architecture.look_alikes) {
      fmt::print("| `{}` | {} |\n", surveyed.architecture.name, look_alike);
    }
  }
}

}  // namespace myna::registry
