#include "server/access.h"

#include <algorithm>

namespace myna::server {
namespace {

bool is_listed(const std::vector<std::string>& list, std::string_view lower_case_name) {
  return std::any_of(list.begin(), list.end(), [&](const std::string& entry) {
    return entry == "*" || http::lower_case(entry) == lower_case_name;
  });
}

std::string without_port(const std::string& authority) {
  const size_t bracket = authority.starts_with('[') ? authority.find(']') : 0;
  return authority.substr(0, authority.find(':', bracket));
}

bool is_loopback_name(std::string_view host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return host == "localhost" || host.ends_with(".localhost") || host == "[::1]" ||
         (is_address && host.starts_with("127."));
}

std::string host_header(const http::Request& request) {
  return http::lower_case(request.header("host").value_or("localhost"));
}

bool is_allowed_origin(const http::Request& request, const AccessRules& rules) {
  const std::string origin = http::lower_case(request.header("origin").value_or(""));
  if (is_listed(rules.origins, origin)) return true;
  // Programs on this machine with a browser inside. No page of the web can have these origins.
  for (const char* scheme : {"app://", "tauri://", "vscode-webview://", "vscode-file://"}) {
    if (origin.starts_with(scheme)) return true;
  }
  if (!origin.starts_with("http://") && !origin.starts_with("https://")) return false;
  const std::string authority = origin.substr(origin.find("://") + 3);
  return authority == host_header(request) || is_loopback_name(without_port(authority));
}

/// Takes the same time wherever the two differ.
bool is_same_key(std::string_view given, std::string_view key) {
  size_t difference = given.size() ^ key.size();
  for (size_t i = 0; i < given.size() && !key.empty(); ++i) {
    difference |= static_cast<unsigned char>(given[i] ^ key[i % key.size()]);
  }
  return difference == 0 && !key.empty();
}

}  // namespace

void check_host(const http::Request& request, const AccessRules& rules) {
  const std::string host = without_port(host_header(request));
  // As containers call their machine. No one can register a name under .internal.
  const bool is_from_container =
      host == "host.docker.internal" || host == "host.containers.internal";
  if (is_loopback_name(host) || host == "0.0.0.0" || is_from_container) return;
  if (is_listed(rules.hosts, host)) return;
  throw http::Refusal(
      403, fmt::format("this server does not answer to the name \"{}\" (--allow-hosts)", host));
}

void check_origin(const http::Request& request, const AccessRules& rules) {
  const auto origin = request.header("origin");
  if (!origin || is_allowed_origin(request, rules)) return;
  throw http::Refusal(
      403, fmt::format("pages from \"{}\" may not call this server (--cors-origins)", *origin));
}

void check_api_key(const http::Request& request, const AccessRules& rules) {
  std::string_view bearer = request.header("authorization").value_or("");
  bearer = http::lower_case(bearer).starts_with("bearer ") ? bearer.substr(7) : "";
  const std::string_view plain = request.header("x-api-key").value_or("");
  bool is_known = rules.api_keys.empty();
  for (const std::string& key : rules.api_keys) {
    is_known |= is_same_key(bearer, key);
    is_known |= is_same_key(plain, key);
  }
  if (!is_known) throw http::Refusal(401, "the API key is missing or wrong");
}

http::Headers cors_headers(const http::Request& request, const AccessRules& rules) {
  const auto origin = request.header("origin");
  if (!origin || !is_allowed_origin(request, rules)) return {};
  http::Headers headers = {{"Access-Control-Allow-Origin", std::string(*origin)},
                           {"Vary", "Origin"}};
  if (request.method == "OPTIONS") {
    headers.emplace_back("Access-Control-Allow-Methods", "GET, POST, DELETE");
    headers.emplace_back("Access-Control-Allow-Headers",
                         request.header("access-control-request-headers").value_or("*"));
  }
  return headers;
}

}  // namespace myna::server
