// Four-bit codes for sixteen levels that crowd around zero, as weights do.
#include "formats/families.h"
#include "formats/integer_format.h"

namespace myna::formats {
namespace {

constexpr std::array<int8_t, 16> iq4_levels{-127, -104, -83, -65, -49, -35, -22, -10,
                                            1,    13,   25,  38,  53,  69,  89,  113};

struct Iq4NlBlock {
  static constexpr BlockSize size{32, 18};
  static constexpr IntegerForm form{.code_bits = 4,
                                    .zero_point = 0,
                                    .group_values = 32,
                                    .scale_values = 32,
                                    .codebook = iq4_levels.data()};
  static constexpr BitField codes{.offset = 2, .count = 32, .width = 4, .run = 16};

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    run.scales[0] = load<uint16_t>(block);
    read_bits<codes>(block, run.codes);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    store(block, run.scales[0]);
    write_bits<codes>(run.codes, block);
  }
};

struct Iq4XsBlock {
  static constexpr BlockSize size{256, 136};
  static constexpr IntegerForm form{.code_bits = 4,
                                    .zero_point = 0,
                                    .group_values = 32,
                                    .scale_values = 256,
                                    .group_scale_bits = 8,
                                    .codebook = iq4_levels.data()};
  static constexpr FitLimits limits{.signed_group_scale_bits = 6};
  using Scales = BiasedScales<BitField{.offset = 4, .count = 8, .width = 4},
                              BitField{.offset = 2, .count = 8, .width = 2, .shift = 4}>;
  static constexpr BitField codes{.offset = 8, .count = 256, .width = 4, .run = 16};

  static void unpack(const uint8_t* block, const IntegerRun& run) {
    run.scales[0] = load<uint16_t>(block);
    Scales::read(block, run.group_scales);
    read_bits<codes>(block, run.codes);
  }

  static void pack(const IntegerRun& run, uint8_t* block) {
    store(block, run.scales[0]);
    Scales::write(run.group_scales, block);
    write_bits<codes>(run.codes, block);
  }
};

}  // namespace

std::span<const Format> nonlinear_formats() {
  static constexpr std::array formats{
      integer_format<Iq4NlBlock>(TensorType::IQ4_NL, "IQ4_NL"),
      integer_format<Iq4XsBlock>(TensorType::IQ4_XS, "IQ4_XS"),
  };
  return formats;
}

}  // namespace myna::formats
