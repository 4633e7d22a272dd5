// Python's two ways to fill in a pattern.
#pragma once

#include "text/jinja/builtins.h"

namespace myna::jinja {

/// `pattern % values`
Value format_with_percent(Budget& budget, const MarkedText& pattern, const Value& values);

/// `pattern.format(...)`, with the pattern as the call's subject.
Value format_with_braces(Call& call);

}  // namespace myna::jinja
