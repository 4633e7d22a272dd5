// The encodings of tensors. A format describes itself here; kernels are shared between formats.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace myna {

/// The values are GGUF's type ids.
enum class TensorType : uint32_t {
  F32 = 0,
  F16 = 1,
  Q4_0 = 2,
  Q4_1 = 3,
  Q5_0 = 6,
  Q5_1 = 7,
  Q8_0 = 8,
  Q8_1 = 9,
  Q2_K = 10,
  Q3_K = 11,
  Q4_K = 12,
  Q5_K = 13,
  Q6_K = 14,
  Q8_K = 15,
  IQ2_XXS = 16,
  IQ2_XS = 17,
  IQ3_XXS = 18,
  IQ1_S = 19,
  IQ4_NL = 20,
  IQ3_S = 21,
  IQ2_S = 22,
  IQ4_XS = 23,
  I8 = 24,
  I16 = 25,
  I32 = 26,
  I64 = 27,
  F64 = 28,
  IQ1_M = 29,
  BF16 = 30,
  TQ1_0 = 34,
  TQ2_0 = 35,
  MXFP4 = 39,
  NVFP4 = 40,
  Q1_0 = 41,
  Q2_0 = 42,
  F8_E4M3 = 43,
  MXFP8 = 63,
  IQ1_XS = 64,
  IQ1_XXS = 65,
  IQ1_XXXS = 66,
  SCALED_FP4 = 128,  ///< Never in a file: NVFP4 with its tensor's scale folded into its blocks.
};

/// A run of values as small integers and scales, each array in the order of the values:
///
///     value = factor * scale * group_scale * level - offset_scale * group_offset
///     level = codebook ? codebook[code] : code - zero_point
///
/// A scale that the format lacks counts as 1; without `has_offsets` the second term is absent.
struct IntegerRun {
  uint8_t* codes;           ///< One for each value.
  uint16_t* scales;         ///< One for each `scale_values`, as F16 (or BF16) bits.
  uint16_t* offset_scales;  ///< Likewise.
  int8_t* group_scales;     ///< One for each `group_values`.
  int8_t* group_offsets;    ///< Likewise.
};

struct IntegerForm {
  int code_bits;
  int zero_point;    ///< 0 or a power of two.
  int group_values;  ///< 16 or 32.
  /// Equal to `group_values` where the format has no group scales or group offsets, else 256.
  int scale_values;
  /// 4 or 6 where group scales and group offsets are unsigned and fit that; 8 for any; 0 for none.
  int group_scale_bits = 0;
  bool has_offsets = false;
  bool bf16_scales = false;          ///< For scales that F16 cannot hold.
  const int8_t* codebook = nullptr;  ///< 16 levels, with codes of up to 4 bits.
  float factor = 1;                  ///< A power of two that F16 scales could not always absorb.
  /// `count` values, a whole number of blocks.
  void (*unpack)(const std::byte* blocks, int64_t count, const IntegerRun& run);
};

struct Format {
  TensorType type;
  std::string_view name;
  int block_values;
  int block_bytes;
  /// `count` values, a whole number of blocks. Blocks need no alignment.
  void (*decode)(const std::byte* blocks, int64_t count, float* values);
  /// Null where myna cannot write the format. `importance` is null or weighs each value's error.
  void (*encode)(const float* values, const float* importance, int64_t count, std::byte* blocks);
  /// Null for floating-point and plain integer formats.
  const IntegerForm* integers;

  size_t bytes(int64_t count) const { return count / block_values * block_bytes; }
};

const Format& format_of(TensorType type);
std::span<const Format* const> all_formats();
/// This and the next know only the types that a file can hold.
std::optional<TensorType> tensor_type_with_id(uint32_t id);
/// Ignores case.
std::optional<TensorType> tensor_type_named(std::string_view name);

/// True for I8, I16, I32 and I64.
bool holds_integers(TensorType type);
/// Exact, where `decode` would round to float. The type must hold integers.
void decode_integers(TensorType type, const std::byte* data, int64_t count, int64_t* values);

}  // namespace myna
