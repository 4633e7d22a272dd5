// Counts the server's responses and times its replies, over all models.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace myna::server {

/// Any thread may call any member.
class Traffic {
 public:
  void count_response(int status);
  /// `between_tokens` is the mean of one reply, and 0 if it had only one token.
  void time_reply(double to_first_token, double between_tokens);
  std::string prometheus_text() const;

 private:
  class Histogram {
   public:
    void add(double seconds);
    std::string prometheus_text(std::string_view name, std::string_view help) const;

   private:
    static constexpr std::array bounds = {0.005, 0.01, 0.025, 0.05, 0.1,  0.25, 0.5,
                                          1.0,   2.5,  5.0,   10.0, 30.0, 60.0, 300.0};
    std::array<int64_t, bounds.size()> at_most_{};
    int64_t count_ = 0;
    double sum_ = 0;
  };

  mutable std::mutex mutex_;
  std::map<int, int64_t> responses_;
  Histogram to_first_token_;
  Histogram between_tokens_;
};

/// The HELP and TYPE lines of a metric.
std::string metric_heading(std::string_view name, std::string_view help, std::string_view type);

}  // namespace myna::server
