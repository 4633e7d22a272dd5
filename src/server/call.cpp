#include "server/call.h"

#include <random>

namespace myna::server {
namespace {

Field read_body(const http::Request& request) {
  if (request.method != "POST") return {};
  Field body = Field::parse(request.body, "the request body");
  if (!body.is_object()) body.reject("must be a JSON object");
  return body;
}

}  // namespace

Call::Call(http::Exchange& exchange, const Settings& settings, ModelPool& models)
    : exchange(exchange), settings(settings), models(models), body(read_body(exchange.request())) {}

std::string_view Call::path() const { return route_path(exchange.request(), settings); }

std::string Call::model_name() const {
  return body["model"].text_or(exchange.request().parameter("model").value_or(""));
}

const ServedModel& Call::model() {
  if (!model_) model_ = models.acquire(model_name(), exchange.stop_token());
  return *model_;
}

void Call::reply(const Value& value) { exchange.respond({.body = value.text()}); }

void Call::begin_events() { exchange.begin_stream("text/event-stream; charset=utf-8"); }
void Call::send_event(const Value& data) { send("data: " + data.text() + "\n\n"); }
void Call::send_comment() { send(":\n\n"); }
void Call::send_done() { send("data: [DONE]\n\n"); }

void Call::send_typed_event(std::string_view type, const Object& data) {
  send(fmt::format("event: {}\ndata: {}\n\n", type, Object{{"type", type}}.add_all(data).text()));
}

void Call::begin_lines() { exchange.begin_stream("application/x-ndjson"); }
void Call::send_line(const Value& value) { send(value.text() + "\n"); }

void Call::send(std::string_view bytes) {
  exchange.write(bytes);
  last_sent_ = Clock::now();
}

Call::Clock::time_point Call::keep_alive_due() const {
  if (!exchange.is_streaming() || settings.keep_alive_seconds <= 0) return Clock::time_point::max();
  const std::chrono::duration<double> pause(settings.keep_alive_seconds);
  return last_sent_ + std::chrono::duration_cast<Clock::duration>(pause);
}

std::string_view route_path(const http::Request& request, const Settings& settings) {
  if (!request.path.starts_with(settings.path_prefix)) return "";
  return std::string_view(request.path).substr(settings.path_prefix.size());
}

std::string random_id(std::string_view prefix) {
  constexpr std::string_view letters =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::random_device device;
  std::string id(prefix);
  for (int i = 0; i < 24; ++i) id += letters[device() % letters.size()];
  return id;
}

int64_t unix_time() {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

std::string iso_time(int64_t unix_time) {
  const std::chrono::sys_seconds moment{std::chrono::seconds(unix_time)};
  const auto midnight = std::chrono::floor<std::chrono::days>(moment);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss time(moment - midnight);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     time.hours().count(), time.minutes().count(), time.seconds().count());
}

}  // namespace myna::server
