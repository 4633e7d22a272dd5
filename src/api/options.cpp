#include "api/options.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>

#include "api/boundary.h"

struct myna_options {
  std::map<std::string, myna::Json, std::less<>> values;
};

namespace myna::api {
namespace {

void expect_option(bool condition, std::string_view name, std::string_view wanted) {
  require(condition, "the option '{}' must be {}", name, wanted);
}

void set_option(myna_options* options, const char* name, Json value) {
  given(options, "options")->values.insert_or_assign(given(name, "name"), std::move(value));
}

}  // namespace

const Json* OptionReader::find(std::string_view name) {
  known_.insert(name);
  if (!options_) return nullptr;
  const auto found = options_->values.find(name);
  return found == options_->values.end() || found->second.is_null() ? nullptr : &found->second;
}

void OptionReader::read(std::string_view name, bool& target) {
  if (const Json* value = find(name)) {
    expect_option(value->is_boolean() || *value == 0 || *value == 1, name, "true or false");
    target = value->is_boolean() ? value->get<bool>() : *value == 1;
  }
}

void OptionReader::read(std::string_view name, float& target) {
  if (const Json* value = find(name)) {
    expect_option(value->is_number() && std::abs(value->get<double>()) < 1e30, name, "a number");
    target = value->get<float>();
  }
}

void OptionReader::read(std::string_view name, int& target, int least) {
  if (const Json* value = find(name)) {
    expect_option(value->is_number_integer() && value->get<double>() >= least &&
                      value->get<double>() <= INT_MAX,
                  name, fmt::format("a whole number from {} to {}", least, INT_MAX));
    target = value->get<int>();
  }
}

void OptionReader::read(std::string_view name, std::optional<int>& target) {
  if (find(name)) read(name, target.emplace(), 0);
}

void OptionReader::read(std::string_view name, std::optional<uint64_t>& target) {
  if (const Json* value = find(name)) {
    expect_option(value->is_number_integer() && value->get<double>() >= 0, name,
                  "a whole number that is not negative");
    target = value->get<uint64_t>();
  }
}

void OptionReader::read(std::string_view name, std::string& target) {
  if (const Json* value = find(name)) {
    expect_option(value->is_string(), name, "a text");
    target = value->get<std::string>();
  }
}

void OptionReader::read(std::string_view name, std::vector<std::string>& target) {
  const Json* value = find(name);
  if (!value) return;
  // A single value iterates as itself.
  for (const Json& item : *value) {
    expect_option(item.is_string() && !value->is_object(), name, "a text or a list of them");
    target.push_back(item.get<std::string>());
  }
}

std::optional<size_t> OptionReader::choice(std::string_view name,
                                           const std::vector<std::string_view>& choices) {
  if (!find(name)) return {};
  std::string text;
  read(name, text);
  const auto found = std::find(choices.begin(), choices.end(), text);
  expect_option(found != choices.end(), name, fmt::format("one of {}", fmt::join(choices, ", ")));
  return found - choices.begin();
}

void OptionReader::refuse_others() const {
  if (!options_) return;
  for (const auto& [name, value] : options_->values) {
    if (value.is_null() || known_.contains(name)) continue;
    fail("there is no option '{}' here, only {}", name, fmt::join(known_, ", "));
  }
}

}  // namespace myna::api

myna_error* myna_options_new(myna_options** options) {
  return myna::api::guarded([&] {
    myna_options*& made = myna::api::output(options, "options");
    made = new myna_options();
  });
}

myna_error* myna_options_set_number(myna_options* options, const char* name, double value) {
  return myna::api::guarded([&] {
    const bool is_whole = value == std::floor(value) && std::abs(value) < 0x1p63;
    myna::api::set_option(options, name,
                          is_whole ? myna::Json(static_cast<int64_t>(value)) : myna::Json(value));
  });
}

myna_error* myna_options_set_text(myna_options* options, const char* name, const char* value) {
  using namespace myna::api;
  return guarded([&] { set_option(options, name, given(value, "value")); });
}

myna_error* myna_options_set_json(myna_options* options, const char* name, const char* value) {
  using namespace myna::api;
  return guarded([&] {
    const std::string origin = fmt::format("the option '{}'", given(name, "name"));
    set_option(options, name, myna::parse_json(given(value, "value"), origin));
  });
}

void myna_options_free(myna_options* options) { delete options; }
