// Formats whose codes are 4-bit or 8-bit floats.
#include <cmath>
#include <limits>

#include "formats/families.h"
#include "formats/integer_format.h"
#include "formats/small_float.h"

namespace myna::formats {
namespace {

/// The E8M0 that is the greatest power of two not above the magnitude, less `headroom` octaves.
int e8m0_below(float value, int headroom) {
  return std::max(static_cast<int>(std::bit_cast<uint32_t>(value) >> 23 & 0xff) - headroom, 0);
}

/// Of the scale codes `first` to `last`, the one with the least error. Sets the group's codes by
/// it.
int choose_scale(const BlockFitter& fitter, const Group& group, int first, int last,
                 float (*scale_of)(int), uint8_t* codes) {
  int best = first;
  float best_error = std::numeric_limits<float>::infinity();
  for (int code = first; code <= last; ++code) {
    const float error = fitter.error(group, {scale_of(code)});
    if (error < best_error) {
      best = code;
      best_error = error;
    }
  }
  fitter.choose_codes(group, {scale_of(best)}, codes);
  return best;
}

struct Mxfp4Block {
  static constexpr BlockSize size{32, 17};
  static constexpr IntegerForm form{.code_bits = 4,
                                    .zero_point = 0,
                                    .group_values = 32,
                                    .scale_values = 32,
                                    .bf16_scales = true,
                                    .codebook = doubled_e2m1.data()};
  static constexpr BitField codes{.offset = 1, .count = 32, .width = 4, .run = 16};

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    run.scales[0] = e8m0_as_bf16(block[0], 1);
    read_bits<codes>(block, run.codes);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    block[0] = run.scales[0] == e8m0_as_bf16(0, 1) ? 0 : (run.scales[0] >> 7) + 1;
    write_bits<codes>(run.codes, block);
  }

  static void fit(const BlockValues& input, const IntegerRun& run) {
    static const BlockFitter fitter(form, {});
    const BlockWeights weights = error_weights(input);
    const int usual = e8m0_below(extreme_value(input.values, 32), 2);
    const int exponent = choose_scale(
        fitter, {input.values, weights.data(), 32}, std::max(usual - 1, 0), usual + 1,
        [](int code) { return from_bf16(e8m0_as_bf16(code, 1)); }, run.codes);
    run.scales[0] = e8m0_as_bf16(exponent, 1);
  }
};

struct Nvfp4Block {
  static constexpr BlockSize size{64, 36};
  static constexpr IntegerForm form{.code_bits = 4,
                                    .zero_point = 0,
                                    .group_values = 16,
                                    .scale_values = 16,
                                    .codebook = doubled_e2m1.data()};
  static constexpr BitField codes{.offset = 4, .count = 64, .width = 4, .run = 8};

  /// Halved, for the doubled codebook.
  static float scale_of(int code) { return from_unsigned_e4m3(code) / 2; }

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    for (int i = 0; i < 4; ++i) run.scales[i] = to_f16(scale_of(block[i]));
    read_bits<codes>(block, run.codes);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    for (int i = 0; i < 4; ++i) block[i] = to_e4m3(2 * from_f16(run.scales[i]));
    write_bits<codes>(run.codes, block);
  }

  static void fit(const BlockValues& input, const IntegerRun& run) {
    static const BlockFitter fitter(form, {});
    const BlockWeights weights = error_weights(input);
    for (int first = 0; first < size.values; first += 16) {
      const Group group{input.values + first, weights.data() + first, 16};
      // Codes are an eighth of an octave apart: these put the extreme value at levels 8 to 3.5.
      const int usual = to_e4m3(std::abs(extreme_value(group.values, 16)) / 6);
      const int code = choose_scale(fitter, group, std::max(usual - 3, 0),
                                    std::min(usual + 6, 0x7e), scale_of, run.codes + first);
      run.scales[first / 16] = to_f16(scale_of(code));
    }
  }
};

/// Two F16 scales, then codes as NVFP4 has them.
struct ScaledFp4Block {
  static constexpr BlockSize size{32, 20};
  static constexpr IntegerForm form = Nvfp4Block::form;
  static constexpr BitField codes{.offset = 4, .count = 32, .width = 4, .run = 8};

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    std::memcpy(run.scales, block, 4);
    read_bits<codes>(block, run.codes);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    std::memcpy(block, run.scales, 4);
    write_bits<codes>(run.codes, block);
  }
};

void decode_e4m3(const std::byte* __restrict data, int64_t count, float* __restrict values) {
  for (int64_t i = 0; i < count; ++i) values[i] = from_e4m3(static_cast<uint8_t>(data[i]));
}

void encode_e4m3(const float* values, const float* /*importance*/, int64_t count, std::byte* data) {
  for (int64_t i = 0; i < count; ++i) data[i] = std::byte{to_e4m3(values[i])};
}

constexpr BlockSize mxfp8_size{32, 33};

void decode_mxfp8(const std::byte* blocks, int64_t count, float* values) {
  for (; count > 0; count -= 32, values += 32, blocks += mxfp8_size.bytes) {
    const float scale = from_bf16(e8m0_as_bf16(static_cast<uint8_t>(blocks[0])));
    decode_e4m3(blocks + 1, 32, values);
    for (int i = 0; i < 32; ++i) values[i] *= scale;
  }
}

void encode_mxfp8(const float* values, const float* /*importance*/, int64_t count,
                  std::byte* blocks) {
  for (; count > 0; count -= 32, values += 32, blocks += mxfp8_size.bytes) {
    // The smallest scale at which nothing saturates.
    const int exponent =
        std::min(e8m0_below(extreme_value(values, 32) * (512 / largest_e4m3), 8), 254);
    const float scale = from_bf16(e8m0_as_bf16(exponent));
    blocks[0] = static_cast<std::byte>(exponent);
    for (int i = 0; i < 32; ++i) blocks[1 + i] = std::byte{to_e4m3(values[i] / scale)};
  }
}

}  // namespace

std::span<const Format> small_float_formats() {
  static constexpr std::array formats{
      integer_format<Mxfp4Block>(TensorType::MXFP4, "MXFP4"),
      integer_format<Nvfp4Block>(TensorType::NVFP4, "NVFP4"),
      integer_format<ScaledFp4Block>(TensorType::SCALED_FP4, "SCALED_FP4"),
      Format{TensorType::F8_E4M3, "F8_E4M3", 1, 1, decode_e4m3, encode_e4m3},
      Format{TensorType::MXFP8, "MXFP8", mxfp8_size.values, mxfp8_size.bytes, decode_mxfp8,
             encode_mxfp8},
  };
  return formats;
}

}  // namespace myna::formats
