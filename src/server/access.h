// Who may call the server. Each check throws an http::Refusal.
#pragma once

#include "server/http/message.h"
#include "server/settings.h"

namespace myna::server {

/// A web page can point a name of its own at 127.0.0.1, and so reach a loopback server as its own
/// origin. It cannot choose the Host header.
void check_host(const http::Request& request, const AccessRules& rules);

void check_origin(const http::Request& request, const AccessRules& rules);
void check_api_key(const http::Request& request, const AccessRules& rules);

/// What lets an allowed web page read the response.
http::Headers cors_headers(const http::Request& request, const AccessRules& rules);

}  // namespace myna::server
