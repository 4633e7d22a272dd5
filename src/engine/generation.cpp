#include "engine/generation.h"

#include "engine/event_channel.h"

namespace myna {

Generation& Generation::operator=(Generation&& other) noexcept {
  if (this != &other) cancel();
  channel_ = std::move(other.channel_);
  return *this;
}

std::optional<Event> Generation::poll() { return wait_for({}); }

std::optional<Event> Generation::wait_for(std::chrono::milliseconds timeout) {
  return channel_ ? channel_->pop(timeout) : std::nullopt;
}

Event Generation::wait() {
  if (!channel_) fail(ErrorKind::Internal, "there is no request to wait for");
  while (true) {
    if (std::optional<Event> event = wait_for(std::chrono::hours(1))) return std::move(*event);
  }
}

void Generation::cancel() {
  if (channel_) channel_->cancel();
}

}  // namespace myna
