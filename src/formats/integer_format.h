// Makes a whole Format from the layout of one block of small integers. A layout has:
//
//     static constexpr BlockSize size;
//     static constexpr IntegerForm form;                             // without `unpack`
//     static void unpack(const uint8_t* block, const IntegerRun& run);
//
// and, where myna can write it:
//
//     static void pack(const IntegerRun& run, uint8_t* block);       // into zeros
//     static void fit(const BlockValues& input, const IntegerRun& run);
//
// A layout without `fit` gets the general search of fit.h, within its `FitLimits limits` if any.
#pragma once

#include <algorithm>
#include <array>

#include "formats/bits.h"
#include "formats/fit.h"
#include "formats/half.h"
#include "formats/tensor_type.h"

namespace myna::formats {

struct BlockSize {
  int values;
  int bytes;
};

/// Room for one unpacked block of any format.
struct UnpackedBlock {
  std::array<uint8_t, max_block_values> codes;
  std::array<uint16_t, max_block_groups> scales, offset_scales;
  std::array<int8_t, max_block_groups> group_scales, group_offsets;

  IntegerRun run() {
    return {codes.data(), scales.data(), offset_scales.data(), group_scales.data(),
            group_offsets.data()};
  }
};

inline int level_of(const IntegerForm& form, int code) {
  return form.codebook ? form.codebook[code] : code - form.zero_point;
}

template <class Layout>
void unpack_blocks(const std::byte* blocks, int64_t count, const IntegerRun& run) {
  constexpr IntegerForm form = Layout::form;
  constexpr int scales = Layout::size.values / form.scale_values;
  constexpr int groups = form.group_scale_bits ? Layout::size.values / form.group_values : 0;
  IntegerRun at = run;
  const auto* block = reinterpret_cast<const uint8_t*>(blocks);
  for (; count > 0; count -= Layout::size.values, block += Layout::size.bytes) {
    Layout::unpack(block, at);
    at.codes += Layout::size.values;
    at.scales += scales;
    at.group_scales += groups;
    at.offset_scales += form.has_offsets ? scales : 0;
    at.group_offsets += form.has_offsets ? groups : 0;
  }
}

template <class Layout>
void decode_blocks(const std::byte* blocks, int64_t count, float* __restrict values) {
  constexpr IntegerForm form = Layout::form;
  UnpackedBlock block;
  for (; count > 0; count -= Layout::size.values, blocks += Layout::size.bytes) {
    Layout::unpack(reinterpret_cast<const uint8_t*>(blocks), block.run());
    for (int first = 0; first < Layout::size.values; first += form.group_values) {
      const int group = first / form.group_values;
      const int index = first / form.scale_values;
      float scale = (form.bf16_scales ? from_bf16 : from_f16)(block.scales[index]) * form.factor;
      float offset = form.has_offsets ? from_f16(block.offset_scales[index]) : 0;
      if (form.group_scale_bits) scale *= block.group_scales[group];
      if (form.group_scale_bits && form.has_offsets) offset *= block.group_offsets[group];
      for (int i = 0; i < form.group_values; ++i) {
        const int code = block.codes[first + i];
        *values++ = scale * level_of(form, code) - offset;
      }
    }
  }
}

template <class Layout>
void fit_layout(const BlockValues& input, const IntegerRun& run) {
  if constexpr (requires { &Layout::fit; }) {
    Layout::fit(input, run);
  } else if constexpr (requires { Layout::limits; }) {
    static const BlockFitter fitter(Layout::form, Layout::limits);
    fitter.fit(input, run);
  } else {
    static const BlockFitter fitter(Layout::form, {});
    fitter.fit(input, run);
  }
}

template <class Layout>
void encode_blocks(const float* values, const float* importance, int64_t count, std::byte* blocks) {
  UnpackedBlock block;
  for (int64_t i = 0; i < count; i += Layout::size.values, blocks += Layout::size.bytes) {
    fit_layout<Layout>({values + i, importance ? importance + i : nullptr, Layout::size.values},
                       block.run());
    std::fill_n(blocks, Layout::size.bytes, std::byte{0});
    Layout::pack(block.run(), reinterpret_cast<uint8_t*>(blocks));
  }
}

template <class Layout>
inline constexpr IntegerForm integer_form_of = [] {
  IntegerForm form = Layout::form;
  form.unpack = unpack_blocks<Layout>;
  return form;
}();

template <class Layout>
constexpr Format integer_format(TensorType type, std::string_view name) {
  Format format{type,
                name,
                Layout::size.values,
                Layout::size.bytes,
                decode_blocks<Layout>,
                nullptr,
                &integer_form_of<Layout>};
  if constexpr (requires { &Layout::pack; }) format.encode = encode_blocks<Layout>;
  return format;
}

}  // namespace myna::formats
