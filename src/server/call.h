// What a route's handler works with: the request's fields, its model, and the ways to answer.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "server/field.h"
#include "server/http/exchange.h"
#include "server/json_text.h"
#include "server/model_pool.h"
#include "server/settings.h"

namespace myna::server {

class TextStore;
class Traffic;

/// What all calls share.
struct Services {
  const Settings& settings;
  ModelPool& models;
  TextStore& store;
  Traffic& traffic;
};

class Call : public Services {
 public:
  using Clock = std::chrono::steady_clock;

  /// Parses the body of a POST.
  Call(http::Exchange& exchange, const Services& services);

  http::Exchange& exchange;
  const Field body;

  std::string_view path() const;
  /// What stands for the {parameter} that ends the route's path, and follows this text.
  std::string path_after(std::string_view start) const;
  /// From the body or the query.
  std::string model_name() const;
  /// Loads it if need be, and keeps it for as long as Ollama's `keep_alive` says.
  const ServedModel& model();
  /// That field in seconds; negative for ever.
  std::optional<double> idle_seconds() const;

  void reply(const Value& value);

  /// Server-sent events.
  void begin_events();
  void send_event(const Value& data);
  /// Adds "type" to the data, and names the event the same.
  void send_typed_event(std::string_view type, const Object& data);
  void send_comment();
  void send_done();

  /// One JSON value a line.
  void begin_lines();
  void send_line(const Value& value);

  /// When a stream that stays silent needs a keep-alive.
  Clock::time_point keep_alive_due() const;

 private:
  void send(std::string_view bytes);

  ModelLease model_;
  Clock::time_point last_sent_ = Clock::now();
};

/// The path without the server's prefix; empty if it lacks that.
std::string_view route_path(const http::Request& request, const Settings& settings);

/// The prefix and then random letters and digits.
std::string random_id(std::string_view prefix);
int64_t unix_time();
std::string iso_time(int64_t unix_time);

}  // namespace myna::server
