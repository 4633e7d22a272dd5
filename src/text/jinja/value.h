// The values that templates compute with. They follow Python: strings are immutable, and lists and
// dicts are shared by reference.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/jinja/budget.h"
#include "text/marked_text.h"

namespace myna::jinja {

enum class Kind : uint8_t {
  Undefined,
  None,
  Boolean,
  Integer,
  Float,
  String,
  // Each kind from here on holds a Container.
  List,
  Tuple,
  Generator,  ///< What `map` and `select` give: a list that is true even when empty.
  Dict,
  Namespace,
  Loop,
  Macro,
  Function,
};

/// The part of a value that lives on the heap.
class Payload {
 public:
  Payload() = default;
  virtual ~Payload();
  Payload(const Payload&) = delete;
  Payload& operator=(const Payload&) = delete;

  /// Raises what this payload costs the budget to `bytes`, until it is destroyed.
  void charge(Budget& budget, size_t bytes);

 private:
  Budget* budget_ = nullptr;
  size_t charged_ = 0;
};

struct String : Payload {
  MarkedText content;
};

/// An accessor fails with a message for the template's author when the value is of another kind.
class Value {
 public:
  /// Undefined.
  Value() = default;
  Value(Kind kind, std::shared_ptr<Payload> payload) : kind_(kind), payload_(std::move(payload)) {}

  /// Remembers what was looked up, for messages.
  static Value undefined(const Value& name);
  static Value none() { return {Kind::None, nullptr}; }
  static Value of_bool(bool value);
  static Value of_integer(int64_t value);
  /// Beyond the signed range it computes as a float, but prints exactly.
  static Value of_unsigned(uint64_t value);
  static Value of_float(double value);
  /// For constants and inputs, which no budget pays for.
  static Value of_text(std::string_view text, bool literal = false);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_defined() const { return kind_ != Kind::Undefined; }
  /// Neither undefined nor none.
  bool is_given() const { return kind_ > Kind::None; }
  bool is_integral() const { return kind_ == Kind::Boolean || kind_ == Kind::Integer; }
  bool is_number() const { return is_integral() || kind_ == Kind::Float; }
  bool is_list() const { return kind_ >= Kind::List && kind_ <= Kind::Generator; }
  bool is_true() const;

  /// A string that went through `safe` or `escape`: adding another to it escapes that one.
  bool is_markup() const { return markup_; }
  Value with_markup(bool markup) const;

  int64_t integer() const;
  double number() const;
  const MarkedText& text() const;
  std::string_view bytes() const { return text().text; }
  /// The elements of a list or tuple.
  const std::vector<Value>& list() const;
  const Container& dict() const;
  /// For a change in place; `Container::charge_items` follows any that adds items.
  Container& change(Budget& budget) const;

  /// Unchecked: the kind must imply the type.
  template <class T>
  T& as() const {
    return static_cast<T&>(*payload_);
  }
  const Payload* payload() const { return payload_.get(); }

  std::string_view type_name() const;
  /// Fails with "expected `what`, not ...", or names the variable that is undefined.
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  friend struct Container;

  Kind kind_ = Kind::Undefined;
  bool markup_ = false;
  union {
    int64_t integer_ = 0;
    double float_;
  };
  std::shared_ptr<Payload> payload_;
};

/// The items of a list, or the entries of a dict or namespace in the order of insertion. Other
/// kinds keep the values that they refer to in `items`, so that freeing any value never recurses.
struct Container : Payload {
  ~Container() override { clear(); }

  /// Null for an absent key.
  const Value* find(const Value& key) const;
  const Value* find(std::string_view key) const;
  void set(const Value& key, Value value);
  void erase(const Value& key);
  void clear();
  void charge_items(Budget& budget);

  std::vector<Value> keys;
  std::vector<Value> items;
  bool changed = false;

 private:
  void index_keys();

  /// Of the string keys, once there are too many to search in turn.
  std::unordered_map<std::string_view, size_t> positions_;
};

Value make_list(Budget& budget, std::vector<Value> items, Kind kind = Kind::List);

}  // namespace myna::jinja
