// The flags that say which model to load, in llama.cpp's spelling.
#pragma once

#include <filesystem>
#include <string>

#include "checkpoint/hub.h"
#include "cli/command_line.h"
#include "model/model.h"

namespace myna {

struct ModelFlags {
  std::string name;  ///< A path or a hub name.
  HubOptions hub;
  ModelOptions options;

  /// The positional MODEL, -m, -hf, and all of `declare_loading`.
  void declare(CommandLine& line);
  /// -hff, -hft, --offline and --architectures, for a command that names its models otherwise.
  void declare_loading(CommandLine& line);

  /// Downloads what is missing, with progress on standard error. Throws if no model was named.
  std::filesystem::path locate() const;
};

}  // namespace myna
