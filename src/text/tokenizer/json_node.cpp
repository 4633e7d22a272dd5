#include "text/tokenizer/json_node.h"

#include <nlohmann/json.hpp>

#include "base/embedded.h"
#include "base/error.h"
#include "base/file.h"
#include "base/python_json.h"
#include "base/shared_json.h"

namespace myna {
EmbeddedFiles tokenizer_data_files();
}

namespace myna::tokenizing {

JsonNode JsonNode::parse(std::string_view text, std::string_view origin) {
  JsonNode node;
  node.value_ = share_json(parse_python_json(text, origin));
  node.place_ = origin;
  return node;
}

JsonNode JsonNode::read(const std::filesystem::path& path) {
  return std::filesystem::exists(path) ? parse(read_file(path), path.string()) : JsonNode();
}

JsonNode JsonNode::built_in(std::string_view name) {
  for (const EmbeddedFile& file : tokenizer_data_files()) {
    if (file.name == name) return parse(file.content, name);
  }
  fail(ErrorKind::Internal, "{} is not built in", name);
}

std::string JsonNode::quote(std::string_view text) { return dump_json(text); }

JsonNode::operator bool() const { return value_ && !value_->is_null(); }
bool JsonNode::is_text() const { return value_ && value_->is_string(); }
bool JsonNode::is_list() const { return value_ && value_->is_array(); }
bool JsonNode::is_object() const { return value_ && value_->is_object(); }
bool JsonNode::has(std::string_view key) const { return (*this)[key].value_ != nullptr; }

JsonNode JsonNode::operator[](std::string_view key) const {
  if (!*this) return child(nullptr, key);
  require(is_object(), "{} must be an object", place_);
  const auto found = value_->find(key);
  return child(found == value_->end() ? nullptr : &*found, key);
}

const std::string& JsonNode::text() const {
  require(is_text(), "{} must be a string", place_);
  return value_->get_ref<const std::string&>();
}

int64_t JsonNode::integer() const {
  require(value_ && value_->is_number_integer(), "{} must be an integer", place_);
  return value_->get<int64_t>();
}

double JsonNode::number() const {
  require(value_ && value_->is_number(), "{} must be a number", place_);
  return value_->get<double>();
}

std::string JsonNode::text_or(std::string_view fallback) const {
  return *this ? text() : std::string(fallback);
}

bool JsonNode::flag_or(bool fallback) const {
  if (!*this) return fallback;
  require(value_->is_boolean(), "{} must be true or false", place_);
  return value_->get<bool>();
}

std::vector<JsonNode> JsonNode::items() const {
  if (!*this) return {};
  if (!is_list()) return {*this};
  std::vector<JsonNode> items;
  for (const Json& item : *value_) items.push_back(child(&item, std::to_string(items.size())));
  return items;
}

std::vector<std::pair<std::string, JsonNode>> JsonNode::members() const {
  if (!*this) return {};
  require(is_object(), "{} must be an object", place_);
  std::vector<std::pair<std::string, JsonNode>> members;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    members.emplace_back(key, child(&value, key));
  }
  return members;
}

bool JsonNode::lists(std::string_view text) const {
  for (const JsonNode& item : items()) {
    if (item.text() == text) return true;
  }
  return false;
}

std::string JsonNode::dump() const { return value_ ? dump_json(*value_) : "null"; }

JsonNode JsonNode::child(const Json* value, std::string_view name) const {
  JsonNode node;
  if (value) node.value_ = {value_, value};
  node.place_ = fmt::format("{}/{}", place_, name);
  return node;
}

}  // namespace myna::tokenizing
