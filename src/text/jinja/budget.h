// Holds one rendering to its limits of steps, time, stack and memory.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/error.h"
#include "text/jinja/limits.h"

namespace myna::jinja {

struct Container;

/// Told apart from other errors, since trying again with other input would only waste as much.
class LimitError : public Error {
 public:
  explicit LimitError(const std::string& message) : Error(ErrorKind::InvalidInput, message) {}
};

/// Must outlive every value that is charged to it.
class Budget {
 public:
  explicit Budget(const Limits& limits);
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  /// Called in every loop and every recursion whose length a template controls.
  void step();

  /// Fails unless one value of `count` parts of `part_bytes` each is within the limit.
  void check_size(size_t count, size_t part_bytes = 1) const;

  void charge(size_t bytes);
  void refund(size_t bytes) { live_bytes_ -= bytes; }

  /// Only a container that changes can come to hold itself. Those are emptied at the end, which
  /// frees every cycle.
  void note_change(const std::shared_ptr<Container>& container);

 private:
  Limits limits_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  uintptr_t stack_start_;
  int64_t steps_ = 0;
  size_t live_bytes_ = 0;
  std::vector<std::shared_ptr<Container>> changed_;
};

}  // namespace myna::jinja
