#include "server/call.h"

#include <algorithm>
#include <charconv>
#include <random>

#include "server/http/content_encoding.h"

namespace myna::server {
namespace {

Field read_body(const http::Request& request, const RequestLimits& limits) {
  // Some routes take all that they need from the query.
  if (request.method != "POST" || request.body.empty()) return {};
  const std::optional<std::string> decoded = http::decoded_body(request, limits.decoded_body_bytes);
  Field body = Field::parse(decoded ? *decoded : request.body, "the request body");
  if (!body.is_object()) body.reject("must be a JSON object");
  return body;
}

/// Seconds, from text such as "90", "-1m" or "1h30m".
double read_duration(const Field& field) {
  constexpr std::pair<std::string_view, double> units[] = {
      {"", 1}, {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
  std::string_view rest = field.text();
  const bool is_negative = rest.starts_with('-');
  rest.remove_prefix(is_negative);
  double seconds = 0;
  do {
    double amount = 0;
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), amount);
    rest.remove_prefix(end - rest.begin());
    const std::string_view name = rest.substr(0, rest.find_first_of("0123456789."));
    const auto* unit = std::find_if(std::begin(units), std::end(units),
                                    [&](const auto& known) { return known.first == name; });
    if (error != std::errc() || unit == std::end(units) || !(amount >= 0)) {
      field.reject("must be seconds, or a duration such as \"5m\"");
    }
    seconds += amount * unit->second;
    rest.remove_prefix(name.size());
  } while (!rest.empty());
  return is_negative ? -seconds : seconds;
}

}  // namespace

Call::Call(http::Exchange& exchange, const Services& services)
    : Services(services),
      exchange(exchange),
      body(read_body(exchange.request(), settings.limits)) {}

std::string_view Call::path() const { return route_path(exchange.request(), settings); }

std::string Call::path_after(std::string_view start) const {
  return std::string(path().substr(start.size()));
}

std::string Call::model_name() const {
  // Ollama's older clients say "name".
  const Field given = path().starts_with("/api/") ? body.any_of({"model", "name"}) : body["model"];
  return given.text_or(exchange.request().parameter("model").value_or(""));
}

const ServedModel& Call::model() {
  if (!model_) {
    model_ = models.acquire(model_name(), exchange.stop_token(), idle_seconds());
    model_->check_files();
  }
  return *model_;
}

std::optional<double> Call::idle_seconds() const {
  const Field field = body["keep_alive"];
  if (!field || !path().starts_with("/api/")) return std::nullopt;
  return field.is_number() ? field.number() : read_duration(field);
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
