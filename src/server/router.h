// Lets a request in, finds its route, and words whatever goes wrong in that route's dialect.
#pragma once

#include <atomic>

#include "server/http/server.h"
#include "server/model_pool.h"
#include "server/settings.h"

namespace myna::server {

struct Route;

class Router final : public http::Handler {
 public:
  Router(const Settings& settings, ModelPool& models) : settings_(settings), models_(models) {}

  /// Until this is called, only the routes that need no model answer.
  void set_ready() { ready_ = true; }

  void screen(const http::Request& head) override;
  http::Response refuse(const http::Request& request, const http::Refusal& refusal) override;
  void handle(http::Exchange& exchange) override;

 private:
  const Route* find_route(const http::Request& request) const;
  void dispatch(http::Exchange& exchange);

  const Settings& settings_;
  ModelPool& models_;
  std::atomic<bool> ready_ = false;
};

}  // namespace myna::server
