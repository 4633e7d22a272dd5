// Runs requests on one model, in a thread of its own that sleeps while there are none.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "backends/device.h"
#include "engine/engine_options.h"
#include "engine/generation.h"
#include "engine/loaded_model.h"
#include "engine/request.h"
#include "engine/saved/saved_prefix.h"

namespace myna {

class DecisionHead;

struct EngineCounters {
  // At this moment.
  int running_requests = 0;
  int waiting_requests = 0;       ///< Queued, preempted, or paused for their readers.
  size_t state_bytes_in_use = 0;  ///< Held by running requests.
  size_t state_bytes_cached = 0;  ///< Held only by the prefix cache.
  size_t state_bytes_total = 0;
  double step_in_progress_seconds = 0;  ///< 0 between steps. It keeps growing if the engine stalls.

  // Since the engine started.
  int64_t steps = 0;
  int64_t finished_requests = 0;  ///< For any reason.
  int64_t failed_requests = 0;
  int64_t preemptions = 0;
  int64_t prompt_tokens = 0;  ///< Computed, so without the cached ones.
  int64_t cached_tokens = 0;
  int64_t generated_tokens = 0;
  int64_t drafts = 0;
  int64_t drafted_tokens = 0;
  int64_t accepted_draft_tokens = 0;
  /// The time of each step, shared out by its tokens.
  double prompt_seconds = 0;
  double generation_seconds = 0;
};

/// Any thread may call any member.
class Engine {
 public:
  /// Compiles the model for the device, which for a large model takes a while.
  Engine(LoadedModel model, Device& device, const EngineOptions& options = {});
  /// Stops as `stop` does.
  ~Engine();

  /// Checks the request and queues it. Throws `PromptTooLong`, `EngineBusy`, or another `Error` for
  /// a request that is not valid.
  Generation submit(Request request);

  /// Empties the prefix cache, and its folder, before any later request starts.
  void clear_cache();
  /// Writes what the prefix cache has of these tokens to a folder, in place of what it held.
  SavedPrefix save_prefix(std::span<const Token> tokens, const std::filesystem::path& folder);
  /// Puts that back in the prefix cache. Throws if nothing in the folder can be used.
  SavedPrefix restore_prefix(const std::filesystem::path& folder);

  /// Runs `work` on the engine's thread, which alone may use the device, and waits for it. Throws
  /// what `work` throws, or `EngineBusy` if the engine is stopping.
  void between_steps(std::function<void()> work);
  /// Null unless the model has one.
  DecisionHead* decision_head();

  /// Fails every unfinished request after the step in progress, refuses new ones, and finishes
  /// saving the prefix cache.
  void stop();

  const LoadedModel& loaded() const;
  /// Throws if the model has none.
  const Tokenizer& tokenizer() const;
  /// The most tokens that a prompt and its reply can have together.
  int context_length() const;
  const EngineOptions& options() const;
  EngineCounters counters() const;

 private:
  class Worker;
  std::unique_ptr<Worker> worker_;
};

}  // namespace myna
