#include "server/http/exchange.h"

#include <utility>

namespace myna::http {

Exchange::Exchange(Request request, size_t max_unsent_bytes, std::function<void()> wake)
    : request_(std::move(request)), max_unsent_bytes_(max_unsent_bytes), wake_(std::move(wake)) {}

void Exchange::add_headers(const Headers& headers) {
  added_headers_.insert(added_headers_.end(), headers.begin(), headers.end());
}

void Exchange::respond(Response response) { send_head(std::move(response), false); }

void Exchange::begin_stream(std::string content_type) {
  // Proxies must pass each event on as it comes.
  add_headers({{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}});
  send_head({.content_type = std::move(content_type)}, true);
  streaming_ = true;
}

void Exchange::send_head(Response response, bool streamed) {
  response.headers.insert(response.headers.end(), added_headers_.begin(), added_headers_.end());
  {
    const std::lock_guard lock(mutex_);
    output_.head = std::move(response);
    output_.streamed = streamed;
  }
  wake_();
}

void Exchange::write(std::string_view bytes) {
  std::unique_lock lock(mutex_);
  taken_.wait(lock, stop_token(), [&] { return output_.bytes.size() < max_unsent_bytes_; });
  const bool was_empty = output_.bytes.empty();
  output_.bytes += bytes;
  lock.unlock();
  if (was_empty) wake_();
}

void Exchange::finish() {
  {
    const std::lock_guard lock(mutex_);
    output_.finished = true;
  }
  wake_();
}

Exchange::Output Exchange::take() {
  const std::lock_guard lock(mutex_);
  taken_.notify_one();
  return std::exchange(output_, {.streamed = output_.streamed});
}

}  // namespace myna::http
