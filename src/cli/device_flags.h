// The flags that choose devices and place a model on them, in llama.cpp's spelling.
#pragma once

#include <memory>
#include <string>

#include "backends/device.h"
#include "cli/command_line.h"
#include "engine/engine_options.h"

namespace myna {

// These add to `placement` what -ts and -ot say. Shares are separated by commas or slashes.
void parse_shares(const std::string& text, PlacementOptions& placement);
void parse_tensor_places(const std::string& text, char separator, PlacementOptions& placement);

struct DeviceFlags {
  std::string name = "auto";  ///< Or a list of names.
  bool splits = true;         ///< False for -sm none.
  bool fits = true;           ///< False for --fit off.
  int main_gpu = 0;
  PlacementOptions placement;

  /// --device, -t, -ngl, -sm, -mg, -ts, -ot, --cpu-moe, --n-cpu-moe and --fit.
  void declare(CommandLine& line);
  /// Gives the first device, and sets `options.placement`, which holds the others.
  std::unique_ptr<Device> open(EngineOptions& options) const;
};

}  // namespace myna
