// How much an engine runs at once, and how much memory it takes for that.
#pragma once

#include <cstddef>
#include <memory>

#include "formats/tensor_type.h"

namespace myna {

struct LoadedModel;

/// Drafts never change a reply: a drafted token is kept only if the sampler chooses it too.
struct SpeculationOptions {
  bool ngram_lookup = false;  ///< Drafts what followed the latest tokens earlier in the sequence.
  /// A smaller model with the same vocabulary. It drafts where the lookup finds nothing.
  std::shared_ptr<const LoadedModel> draft_model;
  /// The length of a draft adapts between these, to how many of its tokens have been kept.
  int min_draft_tokens = 0;
  int max_draft_tokens = 16;

  bool enabled() const { return (ngram_lookup || draft_model) && max_draft_tokens > 0; }
};

struct EngineOptions {
  /// The longest sequence, and the tokens of state that all sequences share. 0: the model's own
  /// context for each of `max_sequences`, or as much of that as fits in free memory.
  int context_length = 0;
  int max_sequences = 16;  ///< Those that run at once.
  int batch_tokens = 512;  ///< The most in one step.
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;

  /// The most state that is kept only for later requests. 0 turns the prefix cache off.
  size_t prefix_cache_bytes = size_t{8192} << 20;
  /// How many copies of recurrent or windowed state the prefix cache may keep, within those bytes.
  int max_snapshots = 128;

  SpeculationOptions speculation;

  int max_waiting_requests = 4096;
  size_t max_unread_bytes = size_t{8} << 20;  ///< For each request.
};

}  // namespace myna
