// HTTP requests and responses as plain values.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace myna::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  std::string path;   ///< Percent-decoded, without the query.
  std::string query;  ///< As sent.
  Headers headers;    ///< Names are in lower case.
  std::string body;

  void set_target(std::string_view target);
  std::optional<std::string_view> header(std::string_view lower_case_name) const;
  std::optional<std::string> parameter(std::string_view name) const;
};

struct Response {
  int status = 200;
  std::string content_type = "application/json; charset=utf-8";
  std::string body;
  Headers headers;
};

/// An error that has a status of its own, where base/error.h has no kind for it.
class Refusal : public std::runtime_error {
 public:
  Refusal(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

/// Ends a handler that was asked to stop. Only a client that is still there reads the message.
class Stopped : public Refusal {
 public:
  Stopped() : Refusal(503, "the server is shutting down") {}
};

/// Percent-encodes whatever is not printable ASCII.
std::string header_text(std::string_view text);
std::string lower_case(std::string_view text);

}  // namespace myna::http
