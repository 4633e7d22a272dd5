// Blocks of 32 values with one F16 scale, and in the _1 types an F16 minimum.
#include <cmath>

#include "formats/families.h"
#include "formats/integer_format.h"

namespace myna::formats {
namespace {

/// The scale, the minimum if any, the fifth bits if any, then the low four bits of each code.
template <int bits, bool has_minimum>
struct NibbleBlock {
  static constexpr int header_bytes = has_minimum ? 4 : 2;
  static constexpr BlockSize size{32, header_bytes + 4 * bits};
  static constexpr IntegerForm form{.code_bits = bits,
                                    .zero_point = has_minimum ? 0 : 1 << (bits - 1),
                                    .group_values = 32,
                                    .scale_values = 32,
                                    .has_offsets = has_minimum};
  static constexpr BitField fifth{.offset = header_bytes, .count = 32, .width = 1, .shift = 4};
  static constexpr BitField low{.offset = size.bytes - 16, .count = 32, .width = 4, .run = 16};
  /// The offset is the minimum, negated.
  static constexpr uint16_t sign_bit = 0x8000;

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    run.scales[0] = load<uint16_t>(block);
    if constexpr (has_minimum) run.offset_scales[0] = load<uint16_t>(block + 2) ^ sign_bit;
    read_bits<low>(block, run.codes);
    if constexpr (bits == 5) read_bits<fifth>(block, run.codes);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    store(block, run.scales[0]);
    if constexpr (has_minimum) store<uint16_t>(block + 2, run.offset_scales[0] ^ sign_bit);
    write_bits<low>(run.codes, block);
    if constexpr (bits == 5) write_bits<fifth>(run.codes, block);
  }
};

/// The scale, then signed bytes from `codes_offset`.
template <int codes_offset>
struct ByteBlock {
  static constexpr BlockSize size{32, codes_offset + 32};
  static constexpr IntegerForm form{
      .code_bits = 8, .zero_point = 128, .group_values = 32, .scale_values = 32};

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    run.scales[0] = load<uint16_t>(block);
    copy_adding<32>(block + codes_offset, 128, run.codes);
  }
};

struct Q8_0Block : ByteBlock<2> {
  static void pack(const IntegerRun& run, uint8_t* block) {
    store(block, run.scales[0]);
    copy_adding<32>(run.codes, -128, block + 2);
  }

  /// A search gains little at eight bits, unless a few values matter far more than the rest.
  static uint16_t best_scale(const BlockValues& input) {
    const float extreme = std::abs(extreme_value(input.values, 32));
    uint16_t best = scale_to_f16(extreme / 127);
    if (!input.importance) return best;
    static const BlockFitter fitter(form, {});
    const Group group{input.values, input.importance, 32};
    float best_error = fitter.error(group, {from_f16(best)});
    for (int trial = 1; trial < 16; ++trial) {
      const uint16_t scale = scale_to_f16(extreme / (127 - 0.7F * trial));
      const float error = fitter.error(group, {from_f16(scale)});
      if (!(error < best_error)) continue;
      best = scale;
      best_error = error;
    }
    return best;
  }

  // -128 stays unused, since other engines negate codes.
  static void fit(const BlockValues& input, const IntegerRun& run) {
    run.scales[0] = best_scale(input);
    const float inverse = reciprocal_or_zero(from_f16(run.scales[0]));
    for (int i = 0; i < 32; ++i) {
      run.codes[i] = static_cast<int>(round_within(input.values[i] * inverse, -127, 127)) + 128;
    }
  }
};

}  // namespace

std::span<const Format> legacy_formats() {
  static constexpr std::array formats{
      integer_format<NibbleBlock<4, false>>(TensorType::Q4_0, "Q4_0"),
      integer_format<NibbleBlock<4, true>>(TensorType::Q4_1, "Q4_1"),
      integer_format<NibbleBlock<5, false>>(TensorType::Q5_0, "Q5_0"),
      integer_format<NibbleBlock<5, true>>(TensorType::Q5_1, "Q5_1"),
      integer_format<Q8_0Block>(TensorType::Q8_0, "Q8_0"),
      integer_format<ByteBlock<4>>(TensorType::Q8_1, "Q8_1"),
  };
  return formats;
}

}  // namespace myna::formats
