// Lets a request in, finds its route, and words whatever goes wrong in that route's dialect.
#pragma once

#include <atomic>

#include "server/call.h"
#include "server/failure.h"
#include "server/http/server.h"

namespace myna::server {

struct Route;

class Router final : public http::Handler {
 public:
  explicit Router(const Services& services) : services_(services) {}

  /// Until this is called, only the routes that need no model answer.
  void set_ready() { ready_ = true; }

  void screen(const http::Request& head) override;
  http::Response refuse(const http::Request& request, const http::Refusal& refusal) override;
  void handle(http::Exchange& exchange) override;

 private:
  /// If no route has both the path and the method, one that has the path.
  const Route* find_route(const http::Request& request) const;
  Dialect dialect_of(const http::Request& request) const;
  void dispatch(http::Exchange& exchange);
  void record(const http::Request& request, const Failure& failure) const;

  const Services services_;
  std::atomic<bool> ready_ = false;
};

}  // namespace myna::server
