// Matrices of 4-bit indices into a table of levels, as bitsandbytes stores them. Their blocks run
// on across rows. No tensor type has these levels, so they become F16.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "checkpoint/packed/schemes.h"
#include "formats/computed.h"

namespace myna::packed {
namespace {

Json table_settings(const Tensor& bytes) {
  require(bytes.type == TensorType::I16, "its quant_state must be unsigned bytes");
  std::string text;
  for (const int64_t byte : tensor_integers(bytes)) text += static_cast<char>(byte);
  Json settings = parse_json(text, "its quant_state");
  require(settings.is_object(), "its quant_state is not a JSON object");
  return settings;
}

int64_t table_length(const Json& value, std::string_view name) {
  require(value.is_number_unsigned() && value > 0 && value < 1 << 30,
          "its quant_state has no valid {}", name);
  return value.get<int64_t>();
}

std::vector<float> floats_of_count(const Tensor& tensor, int64_t count, std::string_view name) {
  require(element_count(tensor.shape) == count, "its {} has the shape {}, and needs {} values",
          name, shape_text(tensor.shape), count);
  return tensor_floats(tensor);
}

std::vector<float> table_scales(const TableParts& parts, Json& settings, int64_t count) {
  std::vector<float> scales = floats_of_count(parts.scales, count, "absmax");
  if (!holds_integers(parts.scales.type)) return scales;
  if (!parts.scale_levels || !parts.scale_scales || !settings["nested_offset"].is_number())
    fail("its absmax holds codes, and their nested table, scales or offset are missing");
  const int64_t block = table_length(settings["nested_blocksize"], "nested_blocksize");
  const auto levels = floats_of_count(*parts.scale_levels, 256, "nested_quant_map");
  const auto outer = floats_of_count(*parts.scale_scales, (count - 1) / block + 1, "nested_absmax");
  const auto offset = settings["nested_offset"].get<float>();
  for (int64_t i = 0; i < count; ++i)
    scales[i] = levels[static_cast<int64_t>(scales[i]) & 255] * outer[i / block] + offset;
  return scales;
}

}  // namespace

Tensor from_level_table(const TableParts& parts) {
  Json settings = table_settings(parts.settings);
  const Json shape = settings["shape"];
  require(shape.is_array() && shape.size() == 2, "its quant_state has no shape of a matrix");
  const int64_t rows = table_length(shape[0], "shape"), columns = table_length(shape[1], "shape");
  const int64_t block = table_length(settings["blocksize"], "blocksize");
  const Tensor& codes = parts.codes;
  require(codes.type == TensorType::I16 && columns % 2 == 0 &&
              codes.shape == Shape{rows * columns / 2, 1},
          "its codes {} are not the unsigned bytes of a matrix [{}, {}]", shape_text(codes.shape),
          rows, columns);

  const int64_t row_codes = columns / 2;
  auto make = [=, levels = floats_of_count(parts.levels, 16, "quant_map"),
               scales = table_scales(parts, settings, (rows * columns - 1) / block + 1)](
                  int64_t first, int64_t count, std::byte* halves) {
    std::vector<std::byte> scratch;
    const std::byte* widened = codes.data->rows(first * row_codes, count * row_codes, scratch);
    std::vector<float> values(count * columns);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const auto pair = static_cast<unsigned>(widened[i / 2 * 2]);
      values[i] = levels[i % 2 ? pair & 15 : pair >> 4] * scales[(first * columns + i) / block];
    }
    format_of(TensorType::F16).encode(values.data(), nullptr, std::ssize(values), halves);
  };
  const auto release = [=](int64_t first, int64_t count) {
    codes.data->release(first * row_codes, count * row_codes);
  };
  return computed_tensor(TensorType::F16, {rows, columns}, {std::move(make), release});
}

}  // namespace myna::packed
