// The reader's end of a submitted request.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "engine/request.h"

namespace myna {

class EventChannel;

/// Any thread may call it, and it may outlive its engine. Destroying it cancels the request.
///
/// A request whose reader lags by `EngineOptions::max_unread_bytes` pauses until half of that has
/// been read, and gives up its place to others meanwhile.
class Generation {
 public:
  Generation() = default;
  explicit Generation(std::shared_ptr<EventChannel> channel) : channel_(std::move(channel)) {}
  ~Generation() { cancel(); }
  Generation(Generation&& other) noexcept = default;
  Generation& operator=(Generation&& other) noexcept;

  /// The next event, if one is waiting.
  std::optional<Event> poll();
  std::optional<Event> wait_for(std::chrono::milliseconds timeout);
  /// Must not be called after the `FinishEvent`.
  Event wait();

  /// The work stops after the step in progress, and the `FinishEvent` follows. What was computed
  /// stays in the prefix cache.
  void cancel();

 private:
  std::shared_ptr<EventChannel> channel_;
};

}  // namespace myna
