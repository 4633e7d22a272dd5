#include "server/traffic.h"

#include <fmt/core.h>

namespace myna::server {

void Traffic::count_response(int status) {
  const std::lock_guard lock(mutex_);
  ++responses_[status];
}

void Traffic::time_reply(double to_first_token, double between_tokens) {
  const std::lock_guard lock(mutex_);
  to_first_token_.add(to_first_token);
  if (between_tokens > 0) between_tokens_.add(between_tokens);
}

std::string Traffic::prometheus_text() const {
  const std::lock_guard lock(mutex_);
  constexpr std::string_view name = "myna:responses_total";
  std::string text = metric_heading(name, "Responses by status; 499 if the client left", "counter");
  for (const auto& [status, count] : responses_) {
    text += fmt::format("{}{{status=\"{}\"}} {}\n", name, status, count);
  }
  return text +
         to_first_token_.prometheus_text("myna:time_to_first_token_seconds",
                                         "Time in the queue and on the prompt") +
         between_tokens_.prometheus_text("myna:time_between_tokens_seconds",
                                         "The mean of each reply");
}

void Traffic::Histogram::add(double seconds) {
  for (size_t i = 0; i < bounds.size(); ++i) at_most_[i] += seconds <= bounds[i];
  ++count_;
  sum_ += seconds;
}

std::string Traffic::Histogram::prometheus_text(std::string_view name,
                                                std::string_view help) const {
  std::string text = metric_heading(name, help, "histogram");
  for (size_t i = 0; i < bounds.size(); ++i) {
    text += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", name, bounds[i], at_most_[i]);
  }
  return text + fmt::format("{0}_bucket{{le=\"+Inf\"}} {1}\n{0}_sum {2}\n{0}_count {1}\n", name,
                            count_, sum_);
}

std::string metric_heading(std::string_view name, std::string_view help, std::string_view type) {
  return fmt::format("# HELP {0} {1}.\n# TYPE {0} {2}\n", name, help, type);
}

}  // namespace myna::server
