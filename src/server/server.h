// Serves models over HTTP until the process is told to stop.
#pragma once

#include "server/http/server.h"
#include "server/model_pool.h"
#include "server/settings.h"

namespace myna::server {

struct ServerOptions {
  http::Options network;
  Settings settings;
  PoolOptions models;
  /// Loads the first model at once. Until that is done, requests get a 503.
  bool load_at_start = true;
};

/// Throws if it cannot listen, or if the load at the start fails.
void serve(ServerOptions options);

}  // namespace myna::server
