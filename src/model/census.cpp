#include "model/census.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "base/embedded.h"
#include "base/error.h"
#include "base/text_file.h"

namespace myna {

EmbeddedFiles built_in_evidence();

namespace {

int64_t census_count(std::string_view text, const std::string& place) {
  int32_t count = -1;
  std::from_chars(text.data(), text.data() + text.size(), count);
  require(count >= 0, "{}: expected a count, not \"{}\"", place, text);
  return count;
}

std::vector<std::string> census_cells(const std::string& line) {
  std::vector<std::string> cells;
  std::istringstream stream(line.substr(0, line.find('\r')));
  for (std::string cell; std::getline(stream, cell, '\t');) cells.push_back(cell);
  return cells;
}

Census parse_census(std::string_view text, const std::string& path) {
  Census census;
  std::vector<std::string> heading;
  int64_t listed = 0;
  std::istringstream lines{std::string(text)};
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string place = fmt::format("{}:{}", path, ++number);
    const auto stated = [&] { return census_count(line.substr(line.find(": ") + 2), place); };
    if (line.starts_with("# denominator: ")) census.models = stated();
    if (line.starts_with("# floor: ")) census.floor = stated();
    const std::vector<std::string> cells = census_cells(line);
    if (cells.empty() || line.starts_with('#')) continue;
    if (heading.empty()) {
      heading = cells;
      continue;
    }
    const auto cell = [&](std::string_view name) {
      const size_t column = std::find(heading.begin(), heading.end(), name) - heading.begin();
      require(column < std::min(heading.size(), cells.size()), "{}: there is no column \"{}\"",
              place, name);
      return cells[column];
    };
    census.rows.push_back({cell("class"), census_count(cell("models"), place)});
    listed += census.rows.back().models;
  }
  require(listed > 0, "{} counts no models", path);
  census.models = std::max(census.models, listed);
  std::stable_sort(census.rows.begin(), census.rows.end(),
                   [](const auto& a, const auto& b) { return a.models > b.models; });
  return census;
}

}  // namespace

Census read_census(const std::filesystem::path& path) {
  return parse_census(read_text_file(path), path.string());
}

Census built_in_census() {
  for (const EmbeddedFile& file : built_in_evidence()) {
    if (file.name == "census.tsv") return parse_census(file.content, "architectures/census.tsv");
  }
  fail("this myna was built without architectures/census.tsv");
}

}  // namespace myna
