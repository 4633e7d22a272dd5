// Shows on standard error how much of a file has been downloaded or written.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace myna {

/// Redraws one line on a terminal; in a log, adds a line now and then.
class ProgressMeter {
 public:
  void show(std::string_view file, uint64_t done_bytes, uint64_t total_bytes);

 private:
  std::string file_;
  bool finished_ = false;
  std::chrono::steady_clock::time_point shown_;
};

}  // namespace myna
