// Ctrl-C as a request to stop the work in hand, and not the process.
#pragma once

#include <csignal>

namespace myna {

/// Catches SIGINT while it exists. A second one ends the process. Only one may exist at a time.
class InterruptGuard {
 public:
  InterruptGuard();
  ~InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;

  bool was_interrupted() const;

 private:
  struct sigaction before_ = {};
};

}  // namespace myna
