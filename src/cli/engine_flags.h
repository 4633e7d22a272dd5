// The flags that choose a device, size an engine and set its samplers, in llama.cpp's spelling.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/command_line.h"
#include "cli/model_flags.h"
#include "engine/engine.h"

namespace myna {

/// Reads the value of -ctk or -ctv.
void parse_value(const std::string& text, TensorType& type);

struct DeviceFlags {
  std::string name = "auto";
  int gpu_layers = -1;
  int threads = 0;

  /// --device, -ngl and -t.
  void declare(CommandLine& line);
  std::unique_ptr<Device> open() const;
};

struct EngineFlags {
  DeviceFlags device;
  EngineOptions options;
  std::optional<int> batch_limit;
  std::string chat_template;

  /// The device's flags, -c, -b, -ub, -np, -ctk, -ctv, -cram, --chat-template[-file], and those
  /// that are accepted but have no effect here, such as -fa and --jinja.
  void declare(CommandLine& line);

  /// `options`, with -b applied.
  EngineOptions engine_options() const;
  /// Locates and loads the model.
  LoadedModel load(const ModelFlags& model) const;
  /// Also opens the device, and compiles the model for it.
  std::unique_ptr<Engine> start(const ModelFlags& model) const;
};

/// -n, --ignore-eos, --seed, --temp and the other sampler settings.
void declare_sampling_flags(CommandLine& line, Request& defaults);

}  // namespace myna
