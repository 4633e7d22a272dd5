// The filters that go through the elements of their subject.
#include <algorithm>
#include <array>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace myna::jinja {
namespace {

/// Follows an `attribute` argument, such as "function.name"; without one, gives the item itself.
Value follow_path(Budget& budget, Value item, const Value& path, const Value& fallback = {}) {
  budget.step();
  if (!path.is(Kind::String)) return path.is_given() ? get_item(budget, item, path) : item;
  for (const Value& step : split(budget, path.text(), Value::of_text("."), -1, Side::Left)) {
    item = get_item(budget, item, path_key(budget, step.bytes()));
    if (!item.is_defined() && fallback.is_given()) item = fallback;
  }
  return item;
}

std::vector<Value> subject_elements(Call& call, const Value& path = {}) {
  std::vector<Value> items = elements(call.budget, call.subject);
  if (!path.is_given()) return items;
  for (Value& item : items) item = follow_path(call.budget, item, path);
  return items;
}

/// What items are compared by.
std::vector<Value> sort_keys(Budget& budget, std::vector<Value> items, const Value& path,
                             bool case_sensitive) {
  for (Value& item : items) {
    item = follow_path(budget, item, path);
    if (!case_sensitive && item.is(Kind::String)) {
      item = change_case(budget, item.text(), Case::Lower);
    }
  }
  return items;
}

Value sorted_by(Budget& budget, const std::vector<Value>& items, const std::vector<Value>& keys,
                bool descending) {
  std::vector<Value> sorted;
  for (const size_t position : sorted_order(budget, keys, descending)) {
    sorted.push_back(items[position]);
  }
  return make_list(budget, std::move(sorted));
}

Value filter_sort(Call& call) {
  const std::vector<Value> items = subject_elements(call);
  const Value attribute = call.optional(2, "attribute");
  const std::vector<Value> paths =
      attribute.is(Kind::String)
          ? split(call.budget, attribute.text(), Value::of_text(","), -1, Side::Left)
          : std::vector{attribute};
  std::vector<Value> keys;
  for (const Value& item : items) {
    std::vector<Value> parts;
    parts.reserve(paths.size());
    for (const Value& path : paths) parts.push_back(follow_path(call.budget, item, path));
    keys.push_back(
        make_list(call.budget, sort_keys(call.budget, parts, {}, call.flag(1, "case_sensitive"))));
  }
  return sorted_by(call.budget, items, keys, call.flag(0, "reverse"));
}

Value filter_dictsort(Call& call) {
  const std::vector<Value> pairs = entries(call.budget, call.subject);
  const Value by = call.optional(1, "by");
  const Value part = Value::of_integer(by.is_given() && by.bytes() == "value" ? 1 : 0);
  return sorted_by(call.budget, pairs,
                   sort_keys(call.budget, pairs, part, call.flag(0, "case_sensitive")),
                   call.flag(2, "reverse"));
}

template <bool largest>
Value filter_extreme(Call& call) {
  const std::vector<Value> items = subject_elements(call);
  const std::vector<Value> keys =
      sort_keys(call.budget, items, call.optional(1, "attribute"), call.flag(0, "case_sensitive"));
  return items.empty() ? Value() : items[sorted_order(call.budget, keys, largest)[0]];
}

Value filter_unique(Call& call) {
  const std::vector<Value> items = subject_elements(call);
  const std::vector<Value> keys =
      sort_keys(call.budget, items, call.optional(1, "attribute"), call.flag(0, "case_sensitive"));
  Container seen;
  std::vector<Value> kept;
  for (size_t i = 0; i < items.size(); ++i) {
    call.budget.step();
    if (seen.find(keys[i]) != nullptr) continue;
    seen.set(keys[i], {});
    kept.push_back(items[i]);
  }
  return make_list(call.budget, std::move(kept), Kind::Generator);
}

Value filter_groupby(Call& call) {
  Budget& budget = call.budget;
  const std::vector<Value> items = subject_elements(call);
  std::vector<Value> names = items;
  for (Value& name : names) {
    name = follow_path(budget, name, call.required(0, "attribute"), call.optional(1, "default"));
  }
  const std::vector<Value> keys = sort_keys(budget, names, {}, call.flag(2, "case_sensitive"));
  const std::vector<size_t> order = sorted_order(budget, keys);
  std::vector<Value> groups;
  for (size_t next = 0; next < order.size();) {
    const size_t first = order[next];
    std::vector<Value> members;
    do {
      members.push_back(items[order[next++]]);
    } while (next < order.size() && equal(budget, keys[order[next]], keys[first]));
    groups.push_back(make_list(budget, {names[first], make_list(budget, members)}, Kind::Tuple));
  }
  return make_list(budget, std::move(groups));
}

/// Applies a filter or test to an item, with the caller's arguments from `first_argument` on.
Value apply_to_item(const Call& call, Builtin builtin, size_t first_argument, const Value& item) {
  call.budget.step();
  const auto rest = std::span(call.positional).subspan(first_argument);
  Call inner{call.budget, item, {rest.begin(), rest.end()}, call.named};
  return builtin(inner);
}

Value filter_map(Call& call) {
  // As in Jinja, anything false, none included, counts as empty.
  std::vector<Value> items = call.subject.is_true() ? subject_elements(call) : std::vector<Value>();
  for (Value& item : items) {
    if (call.positional.empty()) {
      item = follow_path(call.budget, item, call.required(Call::by_name, "attribute"),
                         call.optional(Call::by_name, "default"));
    } else if (const Builtin filter = find_filter(call.positional[0].bytes())) {
      item = apply_to_item(call, filter, 1, item);
    } else {
      fail("unknown filter '{:.40}'", call.positional[0].bytes());
    }
  }
  return make_list(call.budget, std::move(items), Kind::Generator);
}

template <bool keep, bool by_attribute>
Value filter_select(Call& call) {
  const Value path = by_attribute ? call.required(0, "attribute") : Value();
  const size_t test_position = by_attribute ? 1 : 0;
  Builtin test = nullptr;
  if (test_position < call.positional.size()) {
    const std::string_view name = call.positional[test_position].bytes();
    test = find_builtin(predicates(), name);
    require(test != nullptr, "unknown test '{:.40}'", name);
  }
  std::vector<Value> items = call.subject.is_true() ? subject_elements(call) : std::vector<Value>();
  std::erase_if(items, [&](const Value& item) {
    const Value tested = follow_path(call.budget, item, path);
    return (test ? apply_to_item(call, test, test_position + 1, tested) : tested).is_true() != keep;
  });
  return make_list(call.budget, std::move(items), Kind::Generator);
}

Value filter_join(Call& call) {
  const std::vector<Value> items = subject_elements(call, call.optional(1, "attribute"));
  const Value separator = call.optional(0, "d");
  TextBuilder out(call.budget);
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) print(out, separator);
    print(out, items[i]);
  }
  return out.finish();
}

Value filter_sum(Call& call) {
  const Value* start = call.find(1, "start");
  Value total = start != nullptr ? *start : Value::of_integer(0);
  for (const Value& item : subject_elements(call, call.optional(0, "attribute"))) {
    call.budget.step();
    total = apply(call.budget, Operator::Add, total, item);
  }
  return total;
}

template <int64_t index>
Value filter_end(Call& call) {
  const bool is_indexed = call.subject.is_list() || call.subject.is(Kind::String);
  const Value items = is_indexed ? call.subject : make_list(call.budget, subject_elements(call));
  return get_item(call.budget, items, Value::of_integer(index));
}

Value filter_reverse(Call& call) {
  const Value items = call.subject.is(Kind::String)
                          ? call.subject
                          : make_list(call.budget, subject_elements(call), Kind::Generator);
  return get_slice(call.budget, items, {.step = Value::of_integer(-1)});
}

Value filter_batch(Call& call) {
  const size_t size = std::max<int64_t>(call.required(0, "linecount").integer(), 1);
  const Value fill = call.optional(1, "fill_with");
  const std::vector<Value> items = subject_elements(call);
  std::vector<Value> batches;
  for (size_t begin = 0; begin < items.size(); begin += size) {
    const auto part = std::span(items).subspan(begin, std::min(size, items.size() - begin));
    std::vector<Value> batch(part.begin(), part.end());
    if (fill.is_given()) {
      call.budget.check_size(size, sizeof(Value));
      batch.resize(size, fill);
    }
    batches.push_back(make_list(call.budget, std::move(batch)));
  }
  return make_list(call.budget, std::move(batches), Kind::Generator);
}

Value filter_items(Call& call) {
  return make_list(
      call.budget,
      call.subject.is_defined() ? entries(call.budget, call.subject) : std::vector<Value>(),
      Kind::Generator);
}

Value filter_length(Call& call) { return Value::of_unsigned(length(call.subject)); }

}  // namespace

BuiltinTable sequence_filters() {
  static constexpr auto table = std::to_array<NamedBuiltin>({
      {"batch", filter_batch},
      {"count", filter_length},
      {"dictsort", filter_dictsort},
      {"first", filter_end<0>},
      {"groupby", filter_groupby},
      {"items", filter_items},
      {"join", filter_join},
      {"last", filter_end<-1>},
      {"length", filter_length},
      {"list", [](Call& call) { return make_list(call.budget, subject_elements(call)); }},
      {"map", filter_map},
      {"max", filter_extreme<true>},
      {"min", filter_extreme<false>},
      {"reject", filter_select<false, false>},
      {"rejectattr", filter_select<false, true>},
      {"reverse", filter_reverse},
      {"select", filter_select<true, false>},
      {"selectattr", filter_select<true, true>},
      {"sort", filter_sort},
      {"sum", filter_sum},
      {"unique", filter_unique},
  });
  return table;
}

}  // namespace myna::jinja
