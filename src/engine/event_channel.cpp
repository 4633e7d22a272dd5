#include "engine/event_channel.h"

#include <utility>

#include "base/log.h"

namespace myna {
namespace {

size_t score_bytes(const ScoredToken& score) {
  return sizeof score + score.top.size() * sizeof(TokenScore);
}

size_t event_bytes(const Event& event) {
  size_t bytes = sizeof event;
  if (const auto* token = std::get_if<TokenEvent>(&event)) {
    bytes += token->text.size() + (token->score ? score_bytes(*token->score) : 0);
  } else if (const auto* prompt = std::get_if<PromptEvent>(&event)) {
    for (const ScoredToken& score : prompt->scores) bytes += score_bytes(score);
  }
  return bytes;
}

}  // namespace

void Doorbell::ring() {
  {
    const std::lock_guard lock(mutex_);
    rung_ = true;
  }
  condition_.notify_one();
}

void Doorbell::wait() {
  std::unique_lock lock(mutex_);
  condition_.wait(lock, [&] { return rung_.load(); });
}

EventChannel::EventChannel(std::shared_ptr<Doorbell> doorbell, size_t max_unread_bytes,
                           std::function<void()> on_event)
    : doorbell_(std::move(doorbell)),
      max_unread_bytes_(max_unread_bytes),
      on_event_(std::move(on_event)) {}

void EventChannel::push(Event event) {
  const bool is_last = std::holds_alternative<FinishEvent>(event);
  bool was_empty = false;
  {
    const std::lock_guard lock(mutex_);
    was_empty = events_.empty();
    events_.push_back(std::move(event));
    unread_bytes_ += event_bytes(events_.back());
    if (unread_bytes_ > max_unread_bytes_) full_ = true;
  }
  arrived_.notify_all();
  try {
    if (was_empty && on_event_) on_event_();
  } catch (const std::exception& error) {
    log(LogLevel::Warning, "cancelling a request whose reader failed: {}", error.what());
    cancel();
  }
  // The callback may own the reader, which owns this channel.
  if (is_last) on_event_ = nullptr;
}

std::optional<Event> EventChannel::pop(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  if (timeout.count() > 0) arrived_.wait_for(lock, timeout, [&] { return !events_.empty(); });
  if (events_.empty()) return std::nullopt;
  unread_bytes_ -= event_bytes(events_.front());
  std::optional<Event> event = std::move(events_.front());
  events_.pop_front();
  if (unread_bytes_ <= max_unread_bytes_ / 2 && full_.exchange(false)) doorbell_->ring();
  return event;
}

void EventChannel::cancel() {
  if (!cancelled_.exchange(true)) doorbell_->ring();
}

}  // namespace myna
