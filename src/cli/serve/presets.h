// Reads llama-server's INI file of flags for each model.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/command_line.h"

namespace myna {

struct Preset {
  std::vector<std::string> words;  ///< Each as "--flag=value".
  bool loads_at_start = false;
};

/// By section; "*" is for all models. A key is a flag of `line` without its dashes, or its
/// variable.
std::map<std::string, Preset> read_presets(const std::string& path, const CommandLine& line);

}  // namespace myna
