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
};

/// Requests get a 503 until the models that load at the start have done so. Throws if it cannot
/// listen, or if one of those fails.
void serve(ServerOptions options);

}  // namespace myna::server
