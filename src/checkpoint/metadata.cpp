// Typed access to metadata.
#include "checkpoint/metadata.h"

#include "base/error.h"

namespace myna {
namespace {

template <class Value>
const Value* find_as(const Metadata& metadata, std::string_view key, std::string_view wanted) {
  const auto entry = metadata.entries.find(key);
  if (entry == metadata.entries.end()) return nullptr;
  const Value* value = std::get_if<Value>(&entry->second.value);
  require(value != nullptr, "the metadata key {} must hold {}", key, wanted);
  return value;
}

}  // namespace

std::optional<int64_t> Metadata::integer(std::string_view key) const {
  const auto* value = find_as<int64_t>(*this, key, "an integer");
  return value ? std::optional(*value) : std::nullopt;
}

std::optional<double> Metadata::number(std::string_view key) const {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return std::nullopt;
  if (const auto* whole = std::get_if<int64_t>(&entry->second.value)) return *whole;
  return *find_as<double>(*this, key, "a number");
}

const std::string* Metadata::text(std::string_view key) const {
  return find_as<std::string>(*this, key, "a string");
}

const std::vector<int64_t>* Metadata::integers(std::string_view key) const {
  return find_as<std::vector<int64_t>>(*this, key, "an array of integers");
}

const std::vector<double>* Metadata::numbers(std::string_view key) const {
  return find_as<std::vector<double>>(*this, key, "an array of floats");
}

const std::vector<std::string>* Metadata::texts(std::string_view key) const {
  return find_as<std::vector<std::string>>(*this, key, "an array of strings");
}

}  // namespace myna
