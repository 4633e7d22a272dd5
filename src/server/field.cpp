#include "server/field.h"

#include <nlohmann/json.hpp>

#include <cfloat>
#include <cmath>

#include "base/shared_json.h"

namespace myna::server {

FieldError::FieldError(std::string field, std::string_view complaint)
    : Error(ErrorKind::InvalidInput,
            fmt::format("{} {}", field.empty() ? "the request body" : field, complaint)),
      path(std::move(field)) {}

Field Field::parse(std::string_view text, std::string_view origin) {
  Field root;
  root.document_ = share_json(parse_json(text, origin));
  return root.child(root.document_.get(), "");
}

Field Field::child(const Json* value, std::string path) const {
  Field field;
  field.document_ = document_;
  field.value_ = value != nullptr && !value->is_null() ? value : nullptr;
  field.path_ = std::move(path);
  return field;
}

bool Field::is_text() const { return *this && value_->is_string(); }
bool Field::is_number() const { return *this && value_->is_number(); }
bool Field::is_boolean() const { return *this && value_->is_boolean(); }
bool Field::is_list() const { return *this && value_->is_array(); }
bool Field::is_object() const { return *this && value_->is_object(); }

const Json& Field::json() const { return *required().value_; }

const std::string& Field::text() const {
  expect(is_text(), "a string");
  return value_->get_ref<const std::string&>();
}

bool Field::boolean() const {
  expect(is_boolean(), "true or false");
  return value_->get<bool>();
}

double Field::number() const {
  expect(is_number(), "a number");
  return value_->get<double>();
}

int64_t Field::integer(int64_t least, int64_t most) const {
  expect(is_number(), "an integer");
  // A long double holds every 64-bit integer; some clients write 5 as 5.0.
  const auto exact = value_->get<long double>();
  if (exact != std::floor(exact) || exact < least || exact > most) {
    reject(fmt::format("must be an integer from {} to {}, not {}", least, most, dump_json(json())));
  }
  return static_cast<int64_t>(exact);
}

std::string Field::text_or(std::string_view fallback) const {
  return *this ? text() : std::string(fallback);
}

std::string Field::choice(std::initializer_list<std::string_view> choices) const {
  std::string given = text_or(*choices.begin());
  std::string listed;
  for (const std::string_view option : choices) {
    if (option == given) return given;
    listed += fmt::format("{}\"{}\"", listed.empty() ? "" : ", ", option);
  }
  reject(fmt::format("is \"{:.80}\", but only these are supported: {}", given, listed));
}

void Field::read(bool& target) const { target = boolean_or(target); }

void Field::read(int& target) const {
  if (*this) target = static_cast<int>(integer());
}

void Field::read(float& target) const {
  if (!*this) return;
  if (std::abs(number()) > FLT_MAX) reject("is out of range");
  target = static_cast<float>(number());
}

void Field::read(std::vector<std::string>& target) const {
  if (!*this) return;
  target.clear();
  if (is_text()) return target.push_back(text());
  expect(is_list(), "a string or an array of strings");
  for (const Field& item : *this) target.push_back(item.text());
}

Field Field::operator[](std::string_view key) const {
  const Json* member = nullptr;
  if (*this) {
    expect(is_object(), "an object");
    if (const auto found = value_->find(std::string(key)); found != value_->end()) member = &*found;
  }
  return child(member, path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key));
}

Field Field::any_of(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (Field member = (*this)[key]) return member;
  }
  return (*this)[*keys.begin()];
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  std::vector<std::pair<std::string, Field>> result;
  if (!*this) return result;
  expect(is_object(), "an object");
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    result.emplace_back(key, child(&value, fmt::format("{}.{:.80}", path_, key)));
  }
  return result;
}

size_t Field::size() const {
  if (!*this) return 0;
  expect(is_list(), "an array");
  return value_->size();
}

Field Field::at(size_t index) const {
  return child(index < size() ? &(*value_)[index] : nullptr, fmt::format("{}[{}]", path_, index));
}

Field Field::required() const {
  if (!*this) reject("is required");
  return *this;
}

void Field::expect(bool holds, std::string_view type) const {
  if (holds) return;
  const std::string_view met = json().type_name();
  reject(fmt::format("must be {}, not {} {}", type, is_list() || is_object() ? "an" : "a", met));
}

void Field::reject(std::string_view complaint) const { throw FieldError(path_, complaint); }

void Field::refuse_if_set(std::string_view advice) const {
  const bool is_neutral = !*this || value_->empty() || (is_boolean() && !boolean()) ||
                          (is_number() && number() == 0) || (is_text() && text().empty());
  if (!is_neutral) reject(fmt::format("is not supported{}{}", advice.empty() ? "" : ": ", advice));
}

void Field::check_limit(size_t count, size_t limit, std::string_view unit,
                        std::string_view flag) const {
  if (count <= limit) return;
  reject(fmt::format("has {} {}, more than the limit of {} ({})", count, unit, limit, flag));
}

}  // namespace myna::server
