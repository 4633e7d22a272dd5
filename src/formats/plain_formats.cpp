// Formats that store each value by itself: floats and two's-complement integers.
#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "formats/families.h"
#include "formats/half.h"
#include "formats/unaligned.h"

namespace myna {
namespace formats {
namespace {

template <class Stored, class Value>
Value widen(Stored stored) {
  return static_cast<Value>(stored);
}

template <class Stored>
Stored narrow(float value) {
  using Limits = std::numeric_limits<Stored>;
  if constexpr (Limits::is_integer) {
    if (std::isnan(value)) return 0;
    value = std::nearbyint(value);
    if (value <= static_cast<float>(Limits::min())) return Limits::min();
    if (value >= static_cast<float>(Limits::max())) return Limits::max();
  }
  return static_cast<Stored>(value);
}

template <class Stored, class Value, Value (*convert)(Stored) = widen<Stored, Value>>
void decode_each(const std::byte* __restrict data, int64_t count, Value* __restrict values) {
  for (int64_t i = 0; i < count; ++i) values[i] = convert(load<Stored>(data + i * sizeof(Stored)));
}

template <class Stored, Stored (*convert)(float)>
void encode_each(const float* __restrict values, const float* /*importance*/, int64_t count,
                 std::byte* __restrict data) {
  for (int64_t i = 0; i < count; ++i) store(data + i * sizeof(Stored), convert(values[i]));
}

template <class Stored, float (*to_float)(Stored) = widen<Stored, float>,
          Stored (*from_float)(float) = narrow<Stored>>
constexpr Format plain_format(TensorType type, std::string_view name) {
  return {type,
          name,
          1,
          sizeof(Stored),
          decode_each<Stored, float, to_float>,
          encode_each<Stored, from_float>,
          nullptr};
}

}  // namespace

std::span<const Format> plain_formats() {
  static constexpr std::array formats{
      plain_format<float>(TensorType::F32, "F32"),
      plain_format<uint16_t, from_f16, to_f16>(TensorType::F16, "F16"),
      plain_format<uint16_t, from_bf16, to_bf16>(TensorType::BF16, "BF16"),
      plain_format<double>(TensorType::F64, "F64"),
      plain_format<int8_t>(TensorType::I8, "I8"),
      plain_format<int16_t>(TensorType::I16, "I16"),
      plain_format<int32_t>(TensorType::I32, "I32"),
      plain_format<int64_t>(TensorType::I64, "I64"),
  };
  return formats;
}

}  // namespace formats

bool holds_integers(TensorType type) { return type >= TensorType::I8 && type <= TensorType::I64; }

void decode_integers(TensorType type, const std::byte* data, int64_t count, int64_t* values) {
  switch (type) {
    case TensorType::I8: return formats::decode_each<int8_t>(data, count, values);
    case TensorType::I16: return formats::decode_each<int16_t>(data, count, values);
    case TensorType::I32: return formats::decode_each<int32_t>(data, count, values);
    case TensorType::I64: return formats::decode_each<int64_t>(data, count, values);
    default: fail("a tensor of type {} does not hold integers", format_of(type).name);
  }
}

}  // namespace myna
