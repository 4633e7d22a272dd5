// The keys and values of a GGUF header.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace myna {

/// The values are GGUF's ids.
enum class MetadataType : uint32_t {
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  F32,
  Bool,
  String,
  Array,
  U64,
  I64,
  F64
};

struct MetadataValue {
  /// How the value, or each element of an array, is stored in a file.
  MetadataType type;
  /// Booleans are the integers 0 and 1; a U64 keeps its bits.
  std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
               std::vector<std::string>>
      value;
};

/// A getter gives nothing for an absent key, and an error that names the key for a wrong type.
struct Metadata {
  std::map<std::string, MetadataValue, std::less<>> entries;

  std::optional<int64_t> integer(std::string_view key) const;
  /// Also accepts an integer.
  std::optional<double> number(std::string_view key) const;
  const std::string* text(std::string_view key) const;
  const std::vector<int64_t>* integers(std::string_view key) const;
  const std::vector<double>* numbers(std::string_view key) const;
  const std::vector<std::string>* texts(std::string_view key) const;
};

}  // namespace myna
