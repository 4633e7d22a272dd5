// The filters, tests, methods and functions that templates can call, as tables by name.
#pragma once

#include <ctime>
#include <span>
#include <string_view>
#include <vector>

#include "text/jinja/value.h"

namespace myna::jinja {

struct Call {
  struct Named {
    Value name;
    Value value;
  };

  Budget& budget;
  /// What is filtered or tested, or whose method is called.
  Value subject;
  std::vector<Value> positional;
  std::vector<Named> named;

  /// An argument given by position or by name, or null.
  const Value* find(size_t position, std::string_view name) const;
  Value required(size_t position, std::string_view name) const;
  /// Undefined when absent.
  Value optional(size_t position, std::string_view name) const;
  int64_t integer(size_t position, std::string_view name, int64_t fallback) const;
  bool flag(size_t position, std::string_view name) const;
  /// The position of an argument that can only be given by name.
  static constexpr size_t by_name = SIZE_MAX;
};

using Builtin = Value (*)(Call&);

struct NamedBuiltin {
  std::string_view name;
  Builtin function;
};

using BuiltinTable = std::span<const NamedBuiltin>;

BuiltinTable scalar_filters();
BuiltinTable sequence_filters();
BuiltinTable predicates();
BuiltinTable string_methods();
BuiltinTable list_methods();
BuiltinTable dict_methods();

/// Each gives null for an unknown name.
Builtin find_builtin(BuiltinTable table, std::string_view name);
Builtin find_filter(std::string_view name);

/// The payload of Kind::Function. Its one item is the subject.
struct Function : Container {
  Builtin builtin = nullptr;
};

Value make_function(Budget& budget, Builtin builtin, Value subject = {});

/// `range`, `namespace` and the other functions that every template has; else undefined.
Value global_function(Budget& budget, const Value& name, std::time_t now);

/// Adds what Python's dict(...) would make of the arguments.
void add_entries(Call& call, Container& dict);

}  // namespace myna::jinja
