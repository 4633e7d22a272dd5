// Formats for models trained with weights of -1, 0 and 1, or of -1 and 1. One F16 scale serves a
// whole block.
#include "formats/families.h"
#include "formats/integer_format.h"

namespace myna::formats {
namespace {

/// Codes 0 to 2. Weights that already are ternary come out exactly.
void fit_ternary(const BlockValues& input, const IntegerRun& run) {
  const BlockWeights weights = error_weights(input);
  float scale = 0;
  for (int round = 0; round < 6; ++round) {
    double sum = 0, weight = 0;
    for (int i = 0; i < input.count; ++i) {
      const float magnitude = std::abs(input.values[i]);
      const float share = magnitude > scale / 2 ? weights[i] : 0;
      sum += double{share} * magnitude;
      weight += share;
    }
    scale = weight > 0 ? static_cast<float>(sum / weight) : 0;
  }
  run.scales[0] = scale_to_f16(scale);
  const float inverse = reciprocal_or_zero(scale);
  for (int i = 0; i < input.count; ++i) {
    run.codes[i] = static_cast<int>(round_within(input.values[i] * inverse, -1, 1)) + 1;
  }
}

/// Blocks of 256. IntegerForm only lets groups share a scale through group scales, which are all 1.
struct TernaryBlock {
  static constexpr IntegerForm form{.code_bits = 2,
                                    .zero_point = 1,
                                    .group_values = 32,
                                    .scale_values = 256,
                                    .group_scale_bits = 4};
  static constexpr auto fit = fit_ternary;

  static void unpack_scale(const uint8_t* scale, const IntegerRun& run) {
    run.scales[0] = load<uint16_t>(scale);
    std::fill_n(run.group_scales, 8, 1);
  }
};

/// A byte is a fraction of 256 in base 3, whose digits are codes `run` places apart.
struct Tq1Block : TernaryBlock {
  static constexpr BlockSize size{256, 54};

  template <int run, int digits>
  static void unpack_digits(const uint8_t* __restrict bytes, uint8_t* __restrict codes) {
    std::array<uint8_t, run> fractions;
    std::copy_n(bytes, run, fractions.begin());
    for (int digit = 0; digit < digits; ++digit, codes += run) {
#pragma omp simd
      for (int i = 0; i < run; ++i) {
        codes[i] = (fractions[i] > 85) + (fractions[i] > 170);
        fractions[i] *= 3;
      }
    }
  }

  static void pack_digits(const uint8_t* codes, int run, int digits, uint8_t* bytes) {
    for (int i = 0; i < run; ++i) {
      int number = 0;
      for (int digit = 0; digit < 5; ++digit)
        number = 3 * number + (digit < digits ? codes[digit * run + i] : 0);
      bytes[i] = (256 * number + 242) / 243;
    }
  }

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    unpack_digits<32, 5>(block, run.codes);
    unpack_digits<16, 5>(block + 32, run.codes + 160);
    unpack_digits<4, 4>(block + 48, run.codes + 240);
    unpack_scale(block + 52, run);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    pack_digits(run.codes, 32, 5, block);
    pack_digits(run.codes + 160, 16, 5, block + 32);
    pack_digits(run.codes + 240, 4, 4, block + 48);
    store(block + 52, run.scales[0]);
  }
};

struct Tq2Block : TernaryBlock {
  static constexpr BlockSize size{256, 66};
  static constexpr BitField codes{.offset = 0, .count = 256, .width = 2, .run = 32};

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    read_bits<codes>(block, run.codes);
    unpack_scale(block + 64, run);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    write_bits<codes>(run.codes, block);
    store(block + 64, run.scales[0]);
  }
};

struct Q2_0Block {
  static constexpr BlockSize size{64, 18};
  static constexpr IntegerForm form{
      .code_bits = 2, .zero_point = 1, .group_values = 32, .scale_values = 32};
  static constexpr BitField codes{.offset = 2, .count = 64, .width = 2};
  static constexpr auto fit = fit_ternary;

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    std::fill_n(run.scales, 2, load<uint16_t>(block));
    read_bits<codes>(block, run.codes);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    store(block, run.scales[0]);
    write_bits<codes>(run.codes, block);
  }
};

struct Q1_0Block {
  static constexpr std::array<int8_t, 16> levels{-1, 1};
  static constexpr BlockSize size{128, 18};
  static constexpr IntegerForm form{.code_bits = 1,
                                    .zero_point = 0,
                                    .group_values = 32,
                                    .scale_values = 32,
                                    .codebook = levels.data()};
  static constexpr BitField codes{.offset = 2, .count = 128, .width = 1};

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    std::fill_n(run.scales, 4, load<uint16_t>(block));
    read_bits<codes>(block, run.codes);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    store(block, run.scales[0]);
    write_bits<codes>(run.codes, block);
  }

  static void fit(const BlockValues& input, const IntegerRun& run) {
    const BlockWeights weights = error_weights(input);
    double sum = 0, weight = 0;
    for (int i = 0; i < input.count; ++i) {
      sum += double{weights[i]} * std::abs(input.values[i]);
      weight += weights[i];
      run.codes[i] = input.values[i] >= 0;
    }
    run.scales[0] = scale_to_f16(weight > 0 ? static_cast<float>(sum / weight) : 0);
  }
};

}  // namespace

std::span<const Format> ternary_formats() {
  static constexpr std::array formats{
      integer_format<Tq2Block>(TensorType::TQ2_0, "TQ2_0"),
      integer_format<Tq1Block>(TensorType::TQ1_0, "TQ1_0"),
      integer_format<Q2_0Block>(TensorType::Q2_0, "Q2_0"),
      integer_format<Q1_0Block>(TensorType::Q1_0, "Q1_0"),
  };
  return formats;
}

}  // namespace myna::formats
