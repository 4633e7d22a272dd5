// Looking inside values: attributes, items, slices and iteration.
#pragma once

#include <string_view>
#include <vector>

#include "text/jinja/value.h"

namespace myna::jinja {

/// `object.name`: a method if there is one, else the item of that name, else undefined.
Value get_attribute(Budget& budget, const Value& object, const Value& name);

/// `object[key]`: the item if there is one, else the attribute of that name, else undefined.
Value get_item(Budget& budget, const Value& object, const Value& key);

/// One step of a path such as "calls.0.name": an integer if it is all digits, else a string.
Value path_key(Budget& budget, std::string_view step);

/// A bound that is none or undefined is left open.
struct SliceBounds {
  Value start, stop, step;
};

Value get_slice(Budget& budget, const Value& object, const SliceBounds& bounds);

/// What a loop over the value sees: items, keys or characters; nothing if it is undefined.
std::vector<Value> elements(Budget& budget, const Value& value);

/// The entries of a dict as (key, value) tuples.
std::vector<Value> entries(Budget& budget, const Value& dict);

size_t length(const Value& value);

}  // namespace myna::jinja
