// POST /v1/systemone, TypeSafe's API for typed questions about a state.
#include "engine/decisions/decide.h"
#include "server/routes/routes.h"

namespace myna::server {

void native::decide(Call& call) {
  const ServedModel& served = call.model();
  DecisionOptions options{.model_name = served.name(), .stop = call.exchange.stop_token()};
  if (can_decide(served.engine().loaded()) && !served.model().embedder) {
    options.reply_format = &served.reply_format();
  }
  http::Response response{.headers = {{"x-typesafe-request-id", random_id("req_")}}};
  try {
    response.body = myna::decide(served.engine(),
                                 call.body.named("the request body").required().json(), options);
  } catch (const Error& error) {
    if (options.stop.stop_requested()) throw http::Stopped();
    if (error.kind() == ErrorKind::Unsupported) throw http::Refusal(501, error.what());
    throw;
  }
  call.exchange.respond(std::move(response));
}

}  // namespace myna::server
