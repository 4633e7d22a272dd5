#include "text/jinja/budget.h"

#include "text/jinja/value.h"

namespace myna::jinja {
namespace {

// Nesting, macros and nested data multiply, so the stack is measured: half of a thread's 8 MiB.
constexpr uintptr_t max_stack_bytes = uintptr_t{4} << 20;
constexpr int64_t steps_between_checks = 16;
constexpr size_t live_bytes_per_output_byte = 4;

uintptr_t stack_position() { return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)); }

}  // namespace

Budget::Budget(const Limits& limits) : limits_(limits), stack_start_(stack_position()) {}

Budget::~Budget() {
  for (const auto& container : changed_) container->clear();
}

void Budget::step() {
  if (++steps_ > limits_.steps) {
    throw LimitError(fmt::format("ran past the limit of {} steps", limits_.steps));
  }
  if (steps_ % steps_between_checks != 0) return;
  if (stack_position() + max_stack_bytes < stack_start_) {
    throw LimitError("expressions or values are nested too deeply");
  }
  if (std::chrono::steady_clock::now() - start_ > std::chrono::duration<double>(limits_.seconds)) {
    throw LimitError(fmt::format("ran past the limit of {} seconds", limits_.seconds));
  }
}

void Budget::check_size(size_t count, size_t part_bytes) const {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, part_bytes, &bytes) || bytes > limits_.output_bytes) {
    throw LimitError(fmt::format("a value grew past the limit of {} bytes", limits_.output_bytes));
  }
}

void Budget::charge(size_t bytes) {
  if ((live_bytes_ + bytes) / live_bytes_per_output_byte > limits_.output_bytes) {
    throw LimitError(fmt::format("values together grew past the limit of {} bytes",
                                 limits_.output_bytes * live_bytes_per_output_byte));
  }
  live_bytes_ += bytes;
}

void Budget::note_change(const std::shared_ptr<Container>& container) {
  if (container->changed) return;
  changed_.push_back(container);
  container->changed = true;
}

}  // namespace myna::jinja
