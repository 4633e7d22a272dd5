// The flags that size an engine and set its samplers, in llama.cpp's spelling.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/command_line.h"
#include "cli/device_flags.h"
#include "cli/model_flags.h"
#include "engine/engine.h"

namespace myna {

class RankLeader;

/// Reads the value of -ctk or -ctv.
void parse_value(const std::string& text, TensorType& type);

struct SpeculationFlags {
  std::string model;
  bool needs_model = false;

  /// --spec-type, -md and the other --spec flags.
  void declare(CommandLine& line, SpeculationOptions& options);
  /// What -md names, if that is only a multi-token-prediction head.
  std::optional<Checkpoint> separate_head(const ModelFlags& main) const;
  /// The draft model, or null if none was named.
  std::shared_ptr<const LoadedModel> load(const ModelFlags& main, int context_length) const;
};

struct EngineFlags {
  DeviceFlags device;
  SpeculationFlags speculation;
  EngineOptions options;
  std::optional<int> batch_limit;
  std::string chat_template;
  jinja::Limits template_limits;
  std::shared_ptr<RankLeader> ranks;  ///< Null unless this is rank 0 of an MPI job.

  /// The flags of the device, of speculation and of the prefix cache, -c, -b, -ub, -np, -ctk, -ctv,
  /// --chat-template[-file], and those that are accepted but have no effect here, such as -fa and
  /// --jinja.
  void declare(CommandLine& line);

  /// `options`, with -b applied.
  EngineOptions engine_options() const;
  /// Under mpirun, joins the job. On any rank but 0 it then works for that one until the job ends,
  /// and gives false. For the main thread only.
  bool lead_ranks(const ModelFlags& model);
  /// Gives the first device. The others, and any other ranks, go in `chosen.placement`.
  std::unique_ptr<Device> open_devices(const Model& model, EngineOptions& chosen) const;
  /// Locates and loads the model.
  LoadedModel load(const ModelFlags& model) const;
  /// Also opens the device, and compiles the model for it.
  std::unique_ptr<Engine> start(const ModelFlags& model) const;
};

/// -n, --ignore-eos, --context-shift, --seed, --temp and the other sampler settings.
void declare_sampling_flags(CommandLine& line, Request& defaults);

}  // namespace myna
