#include "base/interrupt.h"

#include <atomic>

namespace myna {
namespace {

// A signal handler can reach nothing else.
std::atomic<bool> interrupt_arrived = false;

}  // namespace

InterruptGuard::InterruptGuard() {
  interrupt_arrived = false;
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupt_arrived = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  ::sigaction(SIGINT, &action, &before_);
}

InterruptGuard::~InterruptGuard() { ::sigaction(SIGINT, &before_, nullptr); }

bool InterruptGuard::was_interrupted() const { return interrupt_arrived; }

}  // namespace myna
