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
    for (const auto family :
         {plain_formats(), legacy_formats(), k_formats(), small_float_formats()}) {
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

}  // namespace

const Format& format_of(TensorType type) {
  const auto id = static_cast<uint32_t>(type);
  if (!tensor_type_with_id(id)) fail(ErrorKind::Unsupported, "unknown tensor type id {}", id);
  return *format_table().by_id[id];
}

std::span<const Format* const> all_formats() { return format_table().all; }

std::optional<TensorType> tensor_type_with_id(uint32_t id) {
  const auto& by_id = format_table().by_id;
  if (id >= by_id.size() || !by_id[id]) return std::nullopt;
  return by_id[id]->type;
}

std::optional<TensorType> tensor_type_named(std::string_view name) {
  const auto same_letter = [](unsigned char given, char upper) {
    return std::toupper(given) == upper;
  };
  for (const Format* format : all_formats()) {
    if (std::equal(name.begin(), name.end(), format->name.begin(), format->name.end(),
                   same_letter)) {
      return format->type;
    }
  }
  return std::nullopt;
}

}  // namespace myna
