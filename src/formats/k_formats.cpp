// Blocks of 256 values, whose groups of 16 or 32 have small integer scales under one F16 scale.
#include "formats/families.h"
#include "formats/integer_format.h"

namespace myna::formats {
namespace {

struct Q2_KBlock {
  static constexpr BlockSize size{256, 84};
  static constexpr IntegerForm form{.code_bits = 2,
                                    .zero_point = 0,
                                    .group_values = 16,
                                    .scale_values = 256,
                                    .group_scale_bits = 4,
                                    .has_offsets = true};
  static constexpr BitField codes{.offset = 16, .count = 256, .width = 2, .run = 32};

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    std::array<uint8_t, 32> nibbles;
    read_bits<BitField{.offset = 0, .count = 32, .width = 4, .run = 16}>(block, nibbles.data());
    std::memcpy(run.group_scales, nibbles.data(), 16);
    std::memcpy(run.group_offsets, nibbles.data() + 16, 16);
    read_bits<codes>(block, run.codes);
    run.scales[0] = load<uint16_t>(block + 80);
    run.offset_scales[0] = load<uint16_t>(block + 82);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    for (int i = 0; i < 16; ++i) block[i] = run.group_scales[i] | run.group_offsets[i] << 4;
    write_bits<codes>(run.codes, block);
    store(block + 80, run.scales[0]);
    store(block + 82, run.offset_scales[0]);
  }
};

struct Q3_KBlock {
  static constexpr BlockSize size{256, 110};
  static constexpr IntegerForm form{.code_bits = 3,
                                    .zero_point = 4,
                                    .group_values = 16,
                                    .scale_values = 256,
                                    .group_scale_bits = 8};
  static constexpr FitLimits limits{.signed_group_scale_bits = 6};
  static constexpr BitField high{.offset = 0, .count = 256, .width = 1, .run = 32, .shift = 2};
  static constexpr BitField low{.offset = 32, .count = 256, .width = 2, .run = 32};
  using Scales =
      BiasedScales<BitField{.offset = 96, .count = 16, .width = 4, .run = 8},
                   BitField{.offset = 104, .count = 16, .width = 2, .run = 4, .shift = 4}>;

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    read_bits<low>(block, run.codes);
    read_bits<high>(block, run.codes);
    Scales::read(block, run.group_scales);
    run.scales[0] = load<uint16_t>(block + 108);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    write_bits<low>(run.codes, block);
    write_bits<high>(run.codes, block);
    Scales::write(run.group_scales, block);
    store(block + 108, run.scales[0]);
  }
};

/// Q4_K and Q5_K. Bytes 4 to 15 are three words of 6-bit numbers. The first two words hold the
/// scales and offsets of groups 0 to 3, and in their spare bits the tops of those of groups 4 to 7,
/// whose low nibbles are in the third.
template <int bits>
struct OffsetKBlock {
  static constexpr BlockSize size{256, 16 + 32 * bits};
  static constexpr IntegerForm form{.code_bits = bits,
                                    .zero_point = 0,
                                    .group_values = 32,
                                    .scale_values = 256,
                                    .group_scale_bits = 6,
                                    .has_offsets = true};
  static constexpr BitField fifth{.offset = 16, .count = 256, .width = 1, .run = 32, .shift = 4};
  static constexpr BitField low{.offset = size.bytes - 128, .count = 256, .width = 4, .run = 32};

  static void unpack_six_bits(uint32_t word, uint32_t nibbles, int8_t* numbers) {
    store(numbers, word & 0x3f3f3f3f);
    store(numbers + 4, (nibbles & 0x0f0f0f0f) | (word >> 2 & 0x30303030));
  }

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    run.scales[0] = load<uint16_t>(block);
    run.offset_scales[0] = load<uint16_t>(block + 2);
    const auto nibbles = load<uint32_t>(block + 12);
    unpack_six_bits(load<uint32_t>(block + 4), nibbles, run.group_scales);
    unpack_six_bits(load<uint32_t>(block + 8), nibbles >> 4, run.group_offsets);
    read_bits<low>(block, run.codes);
    if constexpr (bits == 5) read_bits<fifth>(block, run.codes);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    store(block, run.scales[0]);
    store(block + 2, run.offset_scales[0]);
    for (int i = 0; i < 4; ++i) {
      block[4 + i] = run.group_scales[i] | run.group_scales[4 + i] >> 4 << 6;
      block[8 + i] = run.group_offsets[i] | run.group_offsets[4 + i] >> 4 << 6;
      block[12 + i] = (run.group_scales[4 + i] & 15) | run.group_offsets[4 + i] << 4;
    }
    write_bits<low>(run.codes, block);
    if constexpr (bits == 5) write_bits<fifth>(run.codes, block);
  }
};

struct Q6_KBlock {
  static constexpr BlockSize size{256, 210};
  static constexpr IntegerForm form{.code_bits = 6,
                                    .zero_point = 32,
                                    .group_values = 16,
                                    .scale_values = 256,
                                    .group_scale_bits = 8};
  static constexpr BitField low{.offset = 0, .count = 256, .width = 4, .run = 64};
  static constexpr BitField high{.offset = 128, .count = 256, .width = 2, .run = 32, .shift = 4};

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    read_bits<low>(block, run.codes);
    read_bits<high>(block, run.codes);
    std::memcpy(run.group_scales, block + 192, 16);
    run.scales[0] = load<uint16_t>(block + 208);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    write_bits<low>(run.codes, block);
    write_bits<high>(run.codes, block);
    std::memcpy(block + 192, run.group_scales, 16);
    store(block + 208, run.scales[0]);
  }
};

// Its scale is an F32, so it has no IntegerForm.
constexpr BlockSize q8_k_size{256, 292};

void decode_q8_k(const std::byte* blocks, int64_t count, float* values) {
  for (; count > 0; count -= q8_k_size.values, blocks += q8_k_size.bytes) {
    const auto scale = load<float>(blocks);
    for (int i = 0; i < q8_k_size.values; ++i) *values++ = scale * load<int8_t>(blocks + 4 + i);
  }
}

}  // namespace

std::span<const Format> k_formats() {
  static constexpr std::array formats{
      integer_format<Q2_KBlock>(TensorType::Q2_K, "Q2_K"),
      integer_format<Q3_KBlock>(TensorType::Q3_K, "Q3_K"),
      integer_format<OffsetKBlock<4>>(TensorType::Q4_K, "Q4_K"),
      integer_format<OffsetKBlock<5>>(TensorType::Q5_K, "Q5_K"),
      integer_format<Q6_KBlock>(TensorType::Q6_K, "Q6_K"),
      Format{TensorType::Q8_K, "Q8_K", q8_k_size.values, q8_k_size.bytes, decode_q8_k},
  };
  return formats;
}

}  // namespace myna::formats
