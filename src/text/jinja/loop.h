// The `loop` variable of a `for` block.
#pragma once

#include <functional>

#include "text/jinja/value.h"

namespace myna::jinja {

struct Statement;

/// Names a scope of the interpreter, which may have ended since.
struct ScopeHandle {
  size_t index = 0;
  uint64_t serial = 0;
};

/// The payload of Kind::Loop.
struct Loop : Container {
  /// The loop's `if` clause. It runs no earlier than needed, since the body may change its answer.
  using Condition = std::function<bool(const Value&)>;

  Loop(Budget& budget, const Value& iterable, Condition accepts);

  /// Whether the loop has an item at this position.
  bool reaches(Budget& budget, size_t position);
  int64_t count(Budget& budget);
  Value item(size_t position) const { return items[Accepted].list()[position]; }
  /// The value that `changed` last saw.
  Value& last_seen() { return items[LastSeen]; }

  size_t index = 0;
  int depth = 0;
  /// For calling a recursive loop.
  const Statement* statement = nullptr;
  ScopeHandle scope;

 private:
  enum Slot { Source, Accepted, LastSeen };

  Condition accepts_;
  size_t examined_ = 0;
};

Value loop_attribute(Budget& budget, const Value& loop, const Value& name);

}  // namespace myna::jinja
