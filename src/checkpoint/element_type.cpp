#include "checkpoint/element_type.h"

#include <array>

#include "formats/small_float.h"
#include "formats/unaligned.h"

namespace myna {
namespace {

template <class Stored, class Wide, int shift = 0>
void widen_bits(const std::byte* stored, int64_t count, std::byte* widened) {
  for (int64_t i = 0; i < count; ++i) {
    const Wide value = formats::load<Stored>(stored + i * sizeof(Stored));
    formats::store<Wide>(widened + i * sizeof(Wide), value << shift);
  }
}

void widen_e8m0(const std::byte* stored, int64_t count, std::byte* widened) {
  for (int64_t i = 0; i < count; ++i) {
    formats::store(widened + 2 * i, formats::e8m0_as_bf16(static_cast<uint8_t>(stored[i])));
  }
}

constexpr std::array<ElementType, 15> element_types{{
    {"F32", "float32", "FloatStorage", 4, TensorType::F32},
    {"F16", "float16", "HalfStorage", 2, TensorType::F16},
    {"BF16", "bfloat16", "BFloat16Storage", 2, TensorType::BF16},
    {"F64", "float64", "DoubleStorage", 8, TensorType::F64},
    {"I8", "int8", "CharStorage", 1, TensorType::I8},
    {"I16", "int16", "ShortStorage", 2, TensorType::I16},
    {"I32", "int32", "IntStorage", 4, TensorType::I32},
    {"I64", "int64", "LongStorage", 8, TensorType::I64},
    {"BOOL", "bool", "BoolStorage", 1, TensorType::I8},
    {"U8", "uint8", "ByteStorage", 1, TensorType::I16, widen_bits<uint8_t, uint16_t>},
    {"U16", "uint16", "", 2, TensorType::I32, widen_bits<uint16_t, uint32_t>},
    {"U32", "uint32", "", 4, TensorType::I64, widen_bits<uint32_t, uint64_t>},
    {"F8_E4M3", "float8_e4m3fn", "", 1, TensorType::F8_E4M3},
    {"F8_E5M2", "float8_e5m2", "", 1, TensorType::F16, widen_bits<uint8_t, uint16_t, 8>},
    {"F8_E8M0", "float8_e8m0fnu", "", 1, TensorType::BF16, widen_e8m0},
}};

class WidenedRows final : public TensorData {
 public:
  WidenedRows(const ElementType& element, int64_t row_length,
              std::shared_ptr<const TensorData> stored)
      : element_(element), row_length_(row_length), stored_(std::move(stored)) {}

  const std::byte* rows(int64_t first, int64_t count,
                        std::vector<std::byte>& scratch) const override {
    std::vector<std::byte> stored_scratch;
    scratch.resize(format_of(element_.type).bytes(count * row_length_));
    element_.widen(stored_->rows(first, count, stored_scratch), count * row_length_,
                   scratch.data());
    return scratch.data();
  }

  void release(int64_t first, int64_t count) const override { stored_->release(first, count); }

 private:
  const ElementType& element_;
  int64_t row_length_;
  std::shared_ptr<const TensorData> stored_;
};

}  // namespace

const ElementType& element_type_named(std::string_view ElementType::*spelling,
                                      std::string_view name) {
  for (const ElementType& element : element_types) {
    if (!name.empty() && element.*spelling == name) return element;
  }
  fail(ErrorKind::Unsupported, "the element type {} is not supported", name);
}

Tensor tensor_of_elements(const ElementType& element, Shape shape,
                          std::shared_ptr<const TensorData> stored) {
  Tensor tensor{element.type, std::move(shape), std::move(stored)};
  if (element.widen) {
    tensor.data = std::make_shared<WidenedRows>(element, tensor.row_length(), tensor.data);
  }
  return tensor;
}

}  // namespace myna
