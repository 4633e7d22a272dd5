#include "text/jinja/value.h"

#include <array>
#include <limits>

namespace myna::jinja {
namespace {

constexpr size_t payload_overhead_bytes = 128;
constexpr size_t most_keys_without_index = 16;

bool same_scalar(const Value& left, const Value& right) {
  if (left.is_integral() && right.is_integral()) return left.integer() == right.integer();
  if (left.is_number() && right.is_number()) return left.number() == right.number();
  return !left.is_given() && left.kind() == right.kind();
}

}  // namespace

Payload::~Payload() {
  if (budget_ != nullptr) budget_->refund(charged_);
}

void Payload::charge(Budget& budget, size_t bytes) {
  budget.check_size(bytes);
  const size_t total = bytes + payload_overhead_bytes;
  if (total <= charged_) return;
  budget.charge(total - charged_);
  budget_ = &budget;
  charged_ = total;
}

Value Value::undefined(const Value& name) {
  return {Kind::Undefined, name.is(Kind::String) ? name.payload_ : nullptr};
}

Value Value::of_bool(bool value) {
  Value result = of_integer(value ? 1 : 0);
  result.kind_ = Kind::Boolean;
  return result;
}

Value Value::of_integer(int64_t value) {
  Value result(Kind::Integer, nullptr);
  result.integer_ = value;
  return result;
}

Value Value::of_unsigned(uint64_t value) {
  if (value <= std::numeric_limits<int64_t>::max()) return of_integer(static_cast<int64_t>(value));
  Value result = of_float(static_cast<double>(value));
  result.payload_ = of_text(std::to_string(value)).payload_;
  return result;
}

Value Value::of_float(double value) {
  Value result(Kind::Float, nullptr);
  result.float_ = value;
  return result;
}

Value Value::of_text(std::string_view text, bool literal) {
  auto string = std::make_shared<String>();
  string->content.text = text;
  if (literal && !text.empty()) string->content.literal.push_back({0, text.size()});
  return {Kind::String, std::move(string)};
}

bool Value::is_true() const {
  switch (kind_) {
    case Kind::Undefined:
    case Kind::None: return false;
    case Kind::Boolean:
    case Kind::Integer: return integer_ != 0;
    case Kind::Float: return float_ != 0;
    case Kind::String: return !bytes().empty();
    case Kind::List:
    case Kind::Tuple:
    case Kind::Dict: return !as<Container>().items.empty();
    default: return true;
  }
}

Value Value::with_markup(bool markup) const {
  Value result = *this;
  result.markup_ = markup;
  return result;
}

int64_t Value::integer() const {
  if (!is_integral()) fail_expecting("an integer");
  return integer_;
}

double Value::number() const {
  if (!is_number()) fail_expecting("a number");
  return is_integral() ? static_cast<double>(integer_) : float_;
}

const MarkedText& Value::text() const {
  if (!is(Kind::String)) fail_expecting("a string");
  return as<String>().content;
}

const std::vector<Value>& Value::list() const {
  if (!is_list()) fail_expecting("a list");
  return as<Container>().items;
}

const Container& Value::dict() const {
  if (!is(Kind::Dict)) fail_expecting("a dict");
  return as<Container>();
}

Container& Value::change(Budget& budget) const {
  budget.note_change(std::static_pointer_cast<Container>(payload_));
  return as<Container>();
}

std::string_view Value::type_name() const {
  static constexpr auto names = std::to_array<std::string_view>(
      {"an undefined value", "none", "a boolean", "an integer", "a float", "a string", "a list",
       "a tuple", "a generator", "a dict", "a namespace", "a loop", "a macro", "a function"});
  return names[static_cast<size_t>(kind_)];
}

void Value::fail_expecting(std::string_view what) const {
  if (!is_defined() && payload_) fail("'{:.100}' is undefined", as<String>().content.text);
  fail("expected {}, not {}", what, type_name());
}

const Value* Container::find(std::string_view key) const {
  if (keys.size() > most_keys_without_index) {
    const auto found = positions_.find(key);
    return found == positions_.end() ? nullptr : &items[found->second];
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].is(Kind::String) && keys[i].bytes() == key) return &items[i];
  }
  return nullptr;
}

const Value* Container::find(const Value& key) const {
  if (key.is(Kind::String)) return find(key.bytes());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (same_scalar(keys[i], key)) return &items[i];
  }
  return nullptr;
}

void Container::set(const Value& key, Value value) {
  if (key.kind() > Kind::String) key.fail_expecting("a string or a number as a key");
  if (const Value* found = find(key)) {
    items[found - items.data()] = std::move(value);
    return;
  }
  keys.push_back(key);
  items.push_back(std::move(value));
  if (keys.size() == most_keys_without_index + 1) {
    index_keys();
  } else if (keys.size() > most_keys_without_index && key.is(Kind::String)) {
    positions_.emplace(key.bytes(), keys.size() - 1);
  }
}

void Container::erase(const Value& key) {
  const Value* found = find(key);
  if (found == nullptr) return;
  const auto position = found - items.data();
  keys.erase(keys.begin() + position);
  items.erase(items.begin() + position);
  index_keys();
}

void Container::index_keys() {
  positions_.clear();
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].is(Kind::String)) positions_.emplace(keys[i].bytes(), i);
  }
}

void Container::clear() {
  positions_.clear();
  keys.clear();
  std::vector<Value> pending;
  pending.swap(items);
  while (!pending.empty()) {
    const Value last = std::move(pending.back());
    pending.pop_back();
    if (last.kind() < Kind::List || last.payload_.use_count() != 1) continue;
    std::vector<Value>& children = last.as<Container>().items;
    try {
      for (; !children.empty(); children.pop_back()) pending.push_back(std::move(children.back()));
    } catch (const std::bad_alloc&) {
      continue;  // A destructor must not throw, so these few are freed by recursion.
    }
  }
}

void Container::charge_items(Budget& budget) {
  charge(budget, (keys.size() + items.size()) * sizeof(Value));
}

Value make_list(Budget& budget, std::vector<Value> items, Kind kind) {
  auto container = std::make_shared<Container>();
  container->items = std::move(items);
  container->charge_items(budget);
  return {kind, std::move(container)};
}

}  // namespace myna::jinja
