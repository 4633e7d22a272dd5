// Read-only access to the small JSON documents that describe a tokenizer.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.h"

namespace myna::tokenizing {

/// A value and its place in a file, which errors name. A missing value reads as null.
class JsonNode {
 public:
  JsonNode() = default;
  static JsonNode parse(std::string_view text, std::string_view origin);
  /// Null if there is no such file.
  static JsonNode read(const std::filesystem::path& path);
  /// A file of src/text/tokenizer/data.
  static JsonNode built_in(std::string_view name);
  static std::string quote(std::string_view text);

  explicit operator bool() const;
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;
  /// True also for a key whose value is null.
  bool has(std::string_view key) const;
  JsonNode operator[](std::string_view key) const;

  const std::string& text() const;
  int64_t integer() const;
  double number() const;
  std::string text_or(std::string_view fallback) const;
  int64_t integer_or(int64_t fallback) const { return *this ? integer() : fallback; }
  bool flag_or(bool fallback) const;
  /// None for null, and the value itself if it is not a list.
  std::vector<JsonNode> items() const;
  std::vector<std::pair<std::string, JsonNode>> members() const;
  /// Whether one of the items is this string.
  bool lists(std::string_view text) const;

  std::string dump() const;
  const std::string& place() const { return place_; }

 private:
  JsonNode child(const Json* value, std::string_view name) const;

  std::shared_ptr<const Json> value_;
  std::string place_;
};

}  // namespace myna::tokenizing
