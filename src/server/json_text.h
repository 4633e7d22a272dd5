// Writes JSON straight to text. A chunk goes out for every token, so no tree is built for it.
#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace myna::server {

class Field;

/// The text of one JSON value. Bytes that are not UTF-8 become U+FFFD.
class Value {
 public:
  Value(std::nullptr_t = nullptr) : text_("null") {}
  Value(std::string_view string);
  Value(const std::string& string) : Value(std::string_view(string)) {}
  Value(const char* string) : Value(std::string_view(string)) {}
  /// JSON has no infinities, so they become the largest float.
  Value(float number);
  Value(double number);
  template <std::integral Integer>
  Value(Integer number)
      : text_(std::same_as<Integer, bool> ? (number ? "true" : "false") : std::to_string(+number)) {
  }
  Value(const Field& field);
  template <class T>
  Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}
  template <class T>
  Value(const std::vector<T>& items) : text_("[]") {
    for (const T& item : items) append(Value(item).text_);
  }

  const std::string& text() const { return text_; }

 protected:
  /// Adds to the array or object that the text holds.
  void append(std::string_view element);

  std::string text_;
};

class List : public Value {
 public:
  List() { text_ = "[]"; }
  static List of(const Value& item) { return List().add(item); }

  List& add(const Value& item) {
    append(item.text());
    return *this;
  }
  bool empty() const { return text_.size() == 2; }
};

class Object : public Value {
 public:
  struct Member {
    std::string_view key;
    Value value;
  };

  Object() { text_ = "{}"; }
  Object(std::initializer_list<Member> members);

  Object& add(std::string_view key, const Value& value);
  Object& add_all(const Object& other);
  bool empty() const { return text_.size() == 2; }
};

}  // namespace myna::server
