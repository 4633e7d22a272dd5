// HTTP GET, through libcurl, with the proxy and certificates that the environment names.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace myna::hub {

struct HttpRequest {
  std::string url;
  std::string token;  ///< Not passed on to another host by a redirect.
  uint64_t first_byte = 0;
  std::chrono::seconds time_limit{0};  ///< 0: only a stall ends the transfer.
  /// Receives the body of a successful reply, piece by piece. May throw.
  std::function<void(int status, std::string_view piece)> on_body;
};

struct HttpReply {
  int status = 0;
  std::string transport_error;  ///< Empty if the whole reply arrived.
  bool worth_retrying = false;
  std::chrono::seconds retry_after{0};
  std::string link;
  std::string error_code;
  std::string error_message;

  bool succeeded() const { return transport_error.empty() && status / 100 == 2; }
};

/// Keeps connections open between requests.
class HttpClient {
 public:
  HttpClient();
  HttpReply get(const HttpRequest& request);

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;
};

/// Percent-encodes all but the slashes.
std::string encode_url_path(std::string_view path);

}  // namespace myna::hub
