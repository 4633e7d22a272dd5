// An HTTP/1.1 server. One thread does all network work, and each request is handled on a thread of
// its own. Boost.Beast and Asio are slow to compile, so only server.cpp sees them.
#pragma once

#include <memory>
#include <string>

#include "server/http/exchange.h"
#include "server/http/message.h"

namespace myna::http {

struct Options {
  std::string host = "127.0.0.1";  ///< A name that ends in ".sock" is a Unix socket's.
  int port = 8080;                 ///< 0: any free port.

  size_t max_body_bytes = size_t{128} << 20;
  size_t max_total_body_bytes = size_t{1} << 30;
  size_t max_header_bytes = size_t{64} << 10;
  size_t max_headers = 256;
  size_t max_connections = 8192;
  size_t max_unsent_bytes = size_t{8} << 20;

  double read_seconds = 60;    ///< For the whole head, and for each part of the body.
  double idle_seconds = 300;   ///< Between requests.
  double write_seconds = 600;  ///< For a client that takes nothing.
  double drain_seconds = 8;    ///< From a signal to the exit.
};

class Handler {
 public:
  virtual ~Handler() = default;

  /// Sees the head before any of the body is stored, and may throw a Refusal. Must not block.
  virtual void screen(const Request& head) = 0;
  /// Words a refusal for a request that may be incomplete. Must not block.
  virtual Response refuse(const Request& request, const Refusal& refusal) = 0;
  virtual void handle(Exchange& exchange) = 0;
};

class Server {
 public:
  /// Listens from here on.
  explicit Server(const Options& options);
  ~Server();

  std::string url() const;
  bool is_loopback() const;

  /// Serves until SIGTERM, SIGINT or `stop`, then lets the open requests finish. The process exits
  /// from here on a second signal, or if a handler outlasts the drain time.
  void run(Handler& handler);
  /// Safe from any thread.
  void stop();

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace myna::http
