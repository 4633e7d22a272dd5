#include "server/server.h"

#include <atomic>
#include <cstdlib>
#include <future>

#include "base/log.h"
#include "server/router.h"
#include "server/text_store.h"
#include "server/traffic.h"

namespace myna::server {

void serve(ServerOptions options) {
  http::Server server(options.network);
  AccessRules& access = options.settings.access;
  if (!server.is_loopback()) {
    if (access.hosts.empty()) access.hosts = {"*"};
    if (access.api_keys.empty()) {
      log(LogLevel::Warning, "anyone who can reach this address can use it; see --api-key");
    }
  }
  ModelPool models(std::move(options.models));
  TextStore store(options.settings.max_stored_bytes);
  Traffic traffic;
  Router router({options.settings, models, store, traffic});
  log(LogLevel::Info, "listening on {}{}", server.url(), options.settings.path_prefix);

  std::atomic<bool> is_loading = true;
  std::future<void> loading = std::async(std::launch::async, [&] {
    try {
      for (const ModelPool::Status& status : models.list()) {
        if (status.source.loads_at_start) models.acquire(status.source.names.front());
      }
    } catch (...) {
      is_loading = false;
      server.stop();
      throw;
    }
    is_loading = false;
    router.set_ready();
    log(LogLevel::Info, "ready");
  });
  server.run(router);
  // A load cannot be interrupted, and it writes nothing that a rerun would not resume.
  if (is_loading) std::_Exit(EXIT_SUCCESS);
  loading.get();
}

}  // namespace myna::server
