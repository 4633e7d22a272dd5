// One request and its reply. The handler's thread writes the reply here, and the network thread
// takes it out, so a handler is plain blocking code and a slow client holds up only its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "server/http/message.h"

namespace myna::http {

class Exchange {
 public:
  /// `wake` tells the network thread that `take` has something new.
  Exchange(Request request, size_t max_unsent_bytes, std::function<void()> wake);

  const Request& request() const { return request_; }

  /// Headers for whichever response follows.
  void add_headers(const Headers& headers);
  /// Sends a whole response.
  void respond(Response response);
  /// Sends the head of a response whose body comes from `write`, until the handler returns.
  void begin_stream(std::string content_type);
  bool is_streaming() const { return streaming_; }
  /// Waits while the client is too far behind.
  void write(std::string_view bytes);

  /// Asks the handler to stop: its client has left, or the server must exit.
  std::stop_token stop_token() const { return stop_.get_token(); }
  bool is_abandoned() const { return abandoned_; }

  // The rest is for the network thread.

  struct Output {
    std::optional<Response> head;  ///< Comes once, with the body unless `streamed`.
    bool streamed = false;
    std::string bytes;
    bool finished = false;
  };

  Output take();
  void finish();
  void stop() { stop_.request_stop(); }
  void abandon() {
    abandoned_ = true;
    stop();
  }

 private:
  void send_head(Response response, bool streamed);

  const Request request_;
  const size_t max_unsent_bytes_;
  const std::function<void()> wake_;
  Headers added_headers_;
  bool streaming_ = false;
  std::stop_source stop_;
  std::atomic<bool> abandoned_ = false;

  std::mutex mutex_;
  std::condition_variable_any taken_;
  Output output_;
};

}  // namespace myna::http
