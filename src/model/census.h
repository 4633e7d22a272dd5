// Published models, counted by class.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace myna {

struct Census {
  struct Row {
    std::string class_name;
    int64_t models = 0;
  };
  std::vector<Row> rows;  ///< From the most models to the fewest.
  int64_t models = 0;     ///< Also counts those of classes too rare to have a row.
  int64_t floor = 0;      ///< How many were checked before, and must stay so.
};

/// Tab-separated, with a heading that names the columns "class" and "models". Comment lines may
/// state "# denominator: N" and "# floor: N".
Census read_census(const std::filesystem::path& path);
Census built_in_census();

}  // namespace myna
