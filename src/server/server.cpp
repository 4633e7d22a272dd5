#include "server/server.h"

#include <cstdlib>
#include <future>

#include "base/log.h"
#include "server/router.h"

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
  const std::string first_name =
      options.load_at_start ? options.models.sources.front().names.front() : "";
  ModelPool models(std::move(options.models));
  Router router(options.settings, models);
  log(LogLevel::Info, "listening on {}{}", server.url(), options.settings.path_prefix);

  std::atomic<bool> is_loading = true;
  std::future<void> loading = std::async(std::launch::async, [&] {
    try {
      if (options.load_at_start) models.acquire(first_name);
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
