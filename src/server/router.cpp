#include "server/router.h"

#include "base/log.h"
#include "server/access.h"
#include "server/routes/routes.h"

namespace myna::server {
namespace {

/// Routes of the servers that this one replaces. Naming them spares a search for a typing error.
constexpr std::string_view absent_routes[] = {
    "/v1/embeddings",  "/embeddings", "/embedding",    "/api/embed",
    "/api/embeddings", "/v1/rerank",  "/v1/reranking", "/rerank",
    "/reranking",      "/api/pull",   "/api/push",     "/api/create",
    "/api/copy",       "/api/delete", "/slots/{id}",   "/lora-adapters"};

bool matches(std::string_view pattern, std::string_view path) {
  const size_t brace = pattern.find('{');
  if (brace == std::string_view::npos) return path == pattern;
  return path.size() > brace && path.starts_with(pattern.substr(0, brace));
}

Dialect dialect_of(const Route* route, std::string_view path) {
  if (route != nullptr) return route->dialect;
  if (path.starts_with("/api/")) return Dialect::Ollama;
  if (path.starts_with("/v1/messages")) return Dialect::Anthropic;
  return path.starts_with("/v1/") ? Dialect::OpenAi : Dialect::Native;
}

/// The message of a caller's mistake can quote the request, so it stays out of the log.
void log_failure(const http::Request& request, const Failure& failure) {
  const bool is_fault = failure.status == 500;
  log(is_fault                ? LogLevel::Error
      : failure.status == 503 ? LogLevel::Debug
                              : LogLevel::Info,
      "event=error path={} status={}{}", Value(request.path.substr(0, 200)).text(), failure.status,
      is_fault ? " cause=" + Value(failure.message).text() : "");
}

}  // namespace

const Route* Router::find_route(const http::Request& request) const {
  const std::string_view path = route_path(request, settings_);
  for (const Route& route : all_routes()) {
    for (const std::string_view pattern : route.paths) {
      if (matches(pattern, path)) return &route;
    }
  }
  return nullptr;
}

void Router::screen(const http::Request& head) {
  check_host(head, settings_.access);
  check_origin(head, settings_.access);
  // Browsers send no key with a preflight request.
  if (head.method == "OPTIONS") return;
  const Route* route = find_route(head);
  if (route == nullptr || !route->is_public) check_api_key(head, settings_.access);
}

http::Response Router::refuse(const http::Request& request, const http::Refusal& refusal) {
  const Failure failure(refusal);
  log_failure(request, failure);
  http::Response response =
      failure.response(dialect_of(find_route(request), route_path(request, settings_)));
  for (auto& header : cors_headers(request, settings_.access)) {
    response.headers.push_back(std::move(header));
  }
  return response;
}

void Router::handle(http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  exchange.add_headers(cors_headers(request, settings_.access));
  try {
    dispatch(exchange);
  } catch (const std::exception& error) {
    const Failure failure(error);
    log_failure(request, failure);
    const Dialect dialect = dialect_of(find_route(request), route_path(request, settings_));
    if (exchange.is_streaming()) {
      exchange.write(failure.stream_ending(dialect));
    } else {
      exchange.respond(failure.response(dialect));
    }
  }
}

void Router::dispatch(http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  if (request.method == "OPTIONS") return exchange.respond({.content_type = "text/plain"});
  const Route* route = find_route(request);
  if (route == nullptr) {
    for (const std::string_view pattern : absent_routes) {
      if (matches(pattern, route_path(request, settings_))) {
        throw http::Refusal(501, fmt::format("this server does not support {}", pattern));
      }
    }
    fail(ErrorKind::NotFound, "there is no route {}; /openapi.json lists them", request.path);
  }
  if (route->method != (request.method == "HEAD" ? "GET" : request.method)) {
    exchange.add_headers({{"Allow", std::string(route->method)}});
    throw http::Refusal(405, fmt::format("{} takes only {}", request.path, route->method));
  }
  if (!ready_ && (!route->is_public || route->handle == native::health)) {
    throw http::Refusal(503, "Loading model");
  }
  Call call(exchange, settings_, models_);
  route->handle(call);
}

}  // namespace myna::server
