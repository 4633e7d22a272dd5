// The table of all formats, gathered from the families.
#include "formats/tensor_type.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/error.h"
#include "formats/families.h"

namespace myna {
namespace {

struct FormatTable {
  std::vector<const Format*> by_id;  ///< Null at unused ids.
  std::vector<const Format*> all;
};

const FormatTable& format_table() {
  static const FormatTable table = [] {
    using namespace formats;
    FormatTable result;
    for (const auto family : {plain_formats(), legacy_formats(), k_formats(), nonlinear_formats(),
                              grid_formats(), ternary_formats(), small_float_formats()}) {
      for (const Format& format : family) {
        const auto id = static_cast<size_t>(format.type);
        result.by_id.resize(std::max(result.by_id.size(), id + 1));
        result.by_id[id] = &format;
        result.all.push_back(&format);
      }
    }
    return result;
  }();
  return table;
}

const Format* format_with_id(uint32_t id) {
  const auto& by_id = format_table().by_id;
  return id < by_id.size() ? by_id[id] : nullptr;
}

}  // namespace

const Format& format_of(TensorType type) {
  const auto id = static_cast<uint32_t>(type);
  const Format* format = format_with_id(id);
  if (!format) fail(ErrorKind::Unsupported, "unknown tensor type id {}", id);
  return *format;
}

std::span<const Format* const> all_formats() { return format_table().all; }

std::optional<TensorType> tensor_type_with_id(uint32_t id) {
  const Format* format = format_with_id(id);
  if (!format || format->type == TensorType::SCALED_FP4) return std::nullopt;
  return format->type;
}

std::optional<TensorType> tensor_type_named(std::string_view name) {
  const auto same_letter = [](unsigned char given, char upper) {
    return std::toupper(given) == upper;
  };
  for (const Format* format : all_formats()) {
    if (std::equal(name.begin(), name.end(), format->name.begin(), format->name.end(),
                   same_letter)) {
      return tensor_type_with_id(static_cast<uint32_t>(format->type));
    }
  }
  return std::nullopt;
}

}  // namespace myna
