// Reads a request's JSON by type. Each value knows its path, so every error names the field, and
// the adapters need not compile the JSON library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/json.h"

namespace myna::server {

class FieldError : public Error {
 public:
  FieldError(std::string field, std::string_view complaint);
  std::string path;
};

/// A null counts as absent, and so does every member of an absent object. Asking an absent field
/// for its value is an error: "x is required".
class Field {
 public:
  Field() = default;
  /// The root of a document, which stays alive as long as any field of it.
  static Field parse(std::string_view text, std::string_view origin);

  /// The same value, which errors call by this name.
  Field named(std::string name) const { return child(value_, std::move(name)); }

  explicit operator bool() const { return value_ != nullptr; }
  bool is_text() const;
  bool is_number() const;
  bool is_boolean() const;
  bool is_list() const;
  bool is_object() const;

  const std::string& text() const;
  bool boolean() const;
  double number() const;
  int64_t integer(int64_t least = INT32_MIN, int64_t most = INT32_MAX) const;
  const Json& json() const;

  std::string text_or(std::string_view fallback) const;
  bool boolean_or(bool fallback) const { return *this ? boolean() : fallback; }
  /// The text, which must be one of the choices. The first is the default.
  std::string choice(std::initializer_list<std::string_view> choices) const;

  // These leave the target alone if the field is absent.
  void read(bool& target) const;
  void read(int& target) const;
  void read(float& target) const;
  /// Takes one string or a list of them.
  void read(std::vector<std::string>& target) const;

  Field operator[](std::string_view key) const;
  /// The first of these members that is present, or else the first.
  Field any_of(std::initializer_list<std::string_view> keys) const;
  std::vector<std::pair<std::string, Field>> members() const;

  /// A list's items; an absent list has none.
  size_t size() const;
  Field at(size_t index) const;
  struct Iterator {
    const Field* list;
    size_t index;
    Field operator*() const { return list->at(index); }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

  Field required() const;
  [[noreturn]] void reject(std::string_view complaint) const;
  /// Refuses a field that asks for something: any value but false, 0 or an empty one.
  void refuse_if_set(std::string_view advice = "") const;
  /// Rejects a count above a limit that `flag` can raise.
  void check_limit(size_t count, size_t limit, std::string_view unit, std::string_view flag) const;

 private:
  Field child(const Json* value, std::string path) const;
  void expect(bool holds, std::string_view type) const;

  std::shared_ptr<const Json> document_;
  const Json* value_ = nullptr;
  std::string path_;
};

}  // namespace myna::server
