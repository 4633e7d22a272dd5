// Values as text, in the ways of Python's str, repr and json.dumps.
#pragma once

#include <optional>

#include "text/jinja/strings.h"

namespace myna::jinja {

/// Python's `str`; an undefined value prints nothing.
void print(TextBuilder& out, const Value& value);
Value to_string(Budget& budget, const Value& value);

void print_repr(TextBuilder& out, const Value& value);

/// Escapes HTML, unless the value is markup already.
Value to_markup(Budget& budget, const Value& value);

struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<MarkedText> indent;
  MarkedText item_separator{", "};
  MarkedText key_separator{": "};
};

void print_json(TextBuilder& out, const Value& value, const JsonStyle& style = {});

}  // namespace myna::jinja
