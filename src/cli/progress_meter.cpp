#include "cli/progress_meter.h"

#include <fmt/core.h>

#include "base/terminal.h"

namespace myna {

void ProgressMeter::show(std::string_view file, uint64_t done_bytes, uint64_t total_bytes) {
  const auto now = std::chrono::steady_clock::now();
  const bool redraws = is_terminal(stderr), finished = done_bytes == total_bytes;
  const auto pause = std::chrono::milliseconds(redraws ? 100 : 5000);
  if (file == file_ && (finished_ || (!finished && now - shown_ < pause))) return;
  file_ = file;
  finished_ = finished;
  shown_ = now;
  fmt::print(stderr, "{}{}: {:.1f} of {:.1f} MB{}", redraws ? "\r\x1b[K" : "", printable(file_),
             done_bytes / 1e6, total_bytes / 1e6, redraws && !finished ? "" : "\n");
}

}  // namespace myna
