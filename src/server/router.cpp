#include "server/router.h"

#include "base/log.h"
#include "base/memory_reserve.h"
#include "server/access.h"
#include "server/routes/routes.h"
#include "server/traffic.h"

namespace myna::server {
namespace {

/// Routes of the servers that this one replaces. Naming them spares a search for a typing error.
constexpr std::string_view absent_routes[] = {"/api/push",
                                              "/api/create",
                                              "/api/copy",
                                              "/api/delete",
                                              "/api/blobs/{digest}",
                                              "/v1/audio/{task}",
                                              "/audio/{task}",
                                              "/props",
                                              "/lora-adapters",
                                              "/models",
                                              "/v1/chat/completions/control"};

/// The status that proxies log for a client that has left.
constexpr int client_left = 499;

bool matches(std::string_view pattern, std::string_view path) {
  const size_t brace = pattern.find('{');
  if (brace == std::string_view::npos) return path == pattern;
  return path.size() > brace && path.starts_with(pattern.substr(0, brace));
}

bool takes_method(const Route& route, const http::Request& request) {
  return route.method == (request.method == "HEAD" ? "GET" : request.method);
}

}  // namespace

const Route* Router::find_route(const http::Request& request) const {
  const std::string_view path = route_path(request, services_.settings);
  const Route* nearest = nullptr;
  for (const Route& route : all_routes()) {
    for (const std::string_view pattern : route.paths) {
      if (!matches(pattern, path)) continue;
      if (takes_method(route, request)) return &route;
      if (nearest == nullptr) nearest = &route;
    }
  }
  return nearest;
}

Dialect Router::dialect_of(const http::Request& request) const {
  if (const Route* route = find_route(request)) return route->dialect;
  const std::string_view path = route_path(request, services_.settings);
  if (path.starts_with("/api/")) return Dialect::Ollama;
  if (path.starts_with("/v1/messages")) return Dialect::Anthropic;
  return path.starts_with("/v1/") ? Dialect::OpenAi : Dialect::Native;
}

void Router::screen(const http::Request& head) {
  const AccessRules& access = services_.settings.access;
  check_host(head, access);
  check_origin(head, access);
  // Browsers send no key with a preflight request.
  if (head.method == "OPTIONS") return;
  const Route* route = find_route(head);
  if (route == nullptr || !route->is_public) check_api_key(head, access);
}

http::Response Router::refuse(const http::Request& request, const http::Refusal& refusal) {
  const Failure failure(refusal);
  record(request, failure);
  http::Response response = failure.response(dialect_of(request));
  for (auto& header : cors_headers(request, services_.settings.access)) {
    response.headers.push_back(std::move(header));
  }
  return response;
}

void Router::handle(http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  try {
    exchange.add_headers(cors_headers(request, services_.settings.access));
    dispatch(exchange);
    services_.traffic.count_response(200);
  } catch (const std::exception& error) {
    Failure failure(error);
    if (exchange.is_abandoned()) failure.status = client_left;
    record(request, failure);
    if (!exchange.is_streaming()) {
      exchange.respond(failure.response(dialect_of(request)));
    } else if (dialect_of(request) != Dialect::Responses) {
      exchange.write(failure.stream_ending(dialect_of(request)));
    }
  }
}

void Router::dispatch(http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  if (request.method == "OPTIONS") return exchange.respond({.content_type = "text/plain"});
  const Route* route = find_route(request);
  if (route == nullptr || !takes_method(*route, request)) {
    for (const std::string_view pattern : absent_routes) {
      if (!matches(pattern, route_path(request, services_.settings))) continue;
      throw http::Refusal(
          501, fmt::format("this server does not support {} {}", request.method, pattern));
    }
  }
  if (route == nullptr) {
    fail(ErrorKind::NotFound, "there is no route {:.200}; /openapi.json lists them", request.path);
  }
  if (!takes_method(*route, request)) {
    exchange.add_headers({{"Allow", std::string(route->method)}});
    throw http::Refusal(405, fmt::format("{} does not take {}; use {}", request.path,
                                         request.method, route->method));
  }
  if (!ready_ && (!route->is_public || route->handle == native::health)) {
    throw http::Refusal(503, "Loading model");
  }
  if (!hold_memory_reserve()) throw std::bad_alloc();
  Call call(exchange, services_);
  route->handle(call);
}

/// The message of a caller's mistake can quote the request, so it stays out of the log.
void Router::record(const http::Request& request, const Failure& failure) const {
  services_.traffic.count_response(failure.status);
  const bool is_fault = failure.status == 500;
  const LogLevel level = is_fault ? LogLevel::Error : ready_ ? LogLevel::Info : LogLevel::Debug;
  log(level, "event={} path={} status={}{}", failure.status == client_left ? "cancelled" : "error",
      Value(request.path.substr(0, 200)).text(), failure.status,
      is_fault ? " cause=" + Value(failure.message).text() : "");
}

}  // namespace myna::server
