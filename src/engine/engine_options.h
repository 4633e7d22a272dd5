// How much an engine runs at once, and how much memory it takes for that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "formats/tensor_type.h"

namespace myna {

class Device;
struct LoadedModel;

/// Drafts never change a reply: a drafted token is kept only if the sampler chooses it too. Of
/// several drafters, the first below that has a guess makes the draft.
struct SpeculationOptions {
  bool ngram_lookup = false;  ///< Drafts what followed the latest tokens earlier in the sequence.
  bool own_head = false;      ///< Drafts with the model's entry point "draft".
  std::shared_ptr<const LoadedModel> draft_model;  ///< A smaller model with the same vocabulary.

  /// The length of a draft adapts between these, to the tokens kept and the time that they took.
  int min_draft_tokens = 0;
  int max_draft_tokens = 16;
  /// A model stops drafting where its likeliest token is less likely than this.
  float min_draft_probability = 0;
  /// A model drafts its likeliest tokens, in place of sampling as the request does.
  bool greedy_drafts = false;

  bool enabled() const { return (ngram_lookup || own_head || draft_model) && max_draft_tokens > 0; }
};

/// Where the parts of a model go. What is left open is chosen to fit the devices' memory.
struct PlacementOptions {
  struct TensorPlace {
    std::string pattern;  ///< A regular expression, searched for in a tensor's GGUF name.
    std::string device;
  };

  /// They share the layers with the engine's own device, which takes the first ones.
  std::vector<std::shared_ptr<Device>> more_devices;
  bool may_add_gpus = false;   ///< Others of the same kind, if one is too small.
  std::vector<double> shares;  ///< Of the layers, for each device.
  /// How many of the last layers are on GPUs, with the output as one of them. -1: those that fit.
  int gpu_layers = -1;
  int cpu_expert_layers = 0;  ///< The routed experts of this many first layers are on the CPU.
  std::vector<TensorPlace> tensor_places;  ///< The first that matches counts.
  int threads = 0;  ///< Of the CPU, where it takes a part of a model from a GPU.
  /// The most in one step of a pipeline, which runs it as micro-batches of `batch_tokens`.
  int pipeline_tokens = 2048;
};

struct EngineOptions {
  /// The longest sequence, and the tokens of state that all sequences share. 0: the model's own
  /// context for each of `max_sequences`, or as much of that as fits in free memory.
  int context_length = 0;
  int max_sequences = 16;  ///< Those that run at once.
  int batch_tokens = 512;  ///< The most in one step, unless the model must read a text at once.
  /// If not 0, the most that the weights, the state and the rest may take of the host's memory.
  size_t memory_limit = 0;
  size_t gpu_memory_limit = 0;  ///< The same for each GPU.
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;

  /// The most state that is kept only for later requests. 0 turns the prefix cache off.
  size_t prefix_cache_bytes = size_t{8192} << 20;
  /// How many copies of recurrent or windowed state the prefix cache may keep, within those bytes.
  int max_snapshots = 256;
  /// The fewest tokens between a recurrent model's snapshots inside a message. 0: suits the device.
  int snapshot_spacing = 0;
  /// If not empty, the prefix cache is also saved here, for later processes.
  std::filesystem::path cache_folder;
  uint64_t cache_folder_bytes = uint64_t{16} << 30;

  SpeculationOptions speculation;
  PlacementOptions placement;

  int max_waiting_requests = 4096;
  size_t max_unread_bytes = size_t{8} << 20;  ///< For each request.
};

}  // namespace myna
